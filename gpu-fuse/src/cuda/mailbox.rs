//! Pinned host memory through which kernels hand a thread their faults and host results, with no copy.
//!
//! Each thread has one mailbox on each stream. When the thread or the stream ends, the mailbox becomes a spare, and
//! is used again once an event shows that the work queued before then is done.

use super::Stream;
use super::bindings::{self, SUCCESS};
use super::driver::{call, query};
use crate::error::{Fault, Result, error};
use crate::lock::lock;
use cudarc::driver::sys;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub(crate) const MAILBOX_WORDS: usize = 512;

/// [`MAILBOX_WORDS`] words that both sides can address.
///
/// Word 0 is zero, or a fault: `address << 8 | code`, where the address is that of a static `&'static str` holding
/// the function's name. The rest carry results, and are valid from a wait until the thread's next use of the device.
#[derive(Clone, Copy)]
pub(crate) struct Mailbox {
    pub(crate) device: u64,
    pub(crate) host: *const u64,
}

// SAFETY: the memory is never freed, and is lent to one thread at a time.
unsafe impl Send for Mailbox {}
// SAFETY: as above.
unsafe impl Sync for Mailbox {}

/// A mailbox on loan. The stream holds one reference and the thread the other, so each can tell when the other ends.
struct Loan {
    stream: u64,
    mailbox: Mailbox,
    /// A graph holds the address, so it is never lent again.
    captured: AtomicBool,
}

/// A stream's side of its loans.
pub(super) struct Mailboxes {
    /// Never reused, unlike the stream's address and handle.
    stream: u64,
    loans: Mutex<Vec<Arc<Loan>>>,
}

impl Mailboxes {
    pub(super) fn new() -> Self {
        static STREAMS: AtomicU64 = AtomicU64::new(0);
        Self { stream: STREAMS.fetch_add(1, Relaxed), loans: Mutex::default() }
    }
}

/// A mailbox that is free once its event has happened.
pub(super) struct Spare {
    mailbox: Mailbox,
    idle: sys::CUevent,
}

thread_local! {
    static LOANS: RefCell<Vec<Arc<Loan>>> = const { RefCell::new(Vec::new()) };
}

impl Stream {
    /// The calling thread's mailbox.
    #[inline]
    pub(crate) fn mailbox(&self) -> Result<Mailbox> {
        let found = self.with_loan(|loan| {
            if self.is_capturing()? {
                loan.captured.store(true, Relaxed);
            }
            Ok(loan.mailbox)
        });
        found.unwrap_or_else(|| self.lend_mailbox())
    }

    /// Reports the calling thread's pending fault, once. Call it only after waiting for the stream.
    pub(crate) fn take_fault(&self) -> Result<()> {
        // SAFETY: as in `pending_fault`.
        let clear = |loan: &Loan| unsafe { loan.mailbox.host.cast_mut().write_volatile(0) };
        self.pending_fault().inspect_err(|_| _ = self.with_loan(clear))
    }

    /// As [`Stream::take_fault`], but the fault stays pending.
    pub(crate) fn pending_fault(&self) -> Result<()> {
        let Some(word) = self.with_loan(|loan| loan.mailbox.host) else { return Ok(()) };
        // SAFETY: the word is this thread's, and the kernels that could write it have finished.
        let report = unsafe { word.read_volatile() };
        let Some(fault) = Fault::from_code(report as u8) else { return Ok(()) };
        // SAFETY: beside a fault's code, kernels write only the address of a static name.
        Err(fault.error(unsafe { *std::ptr::with_exposed_provenance::<&'static str>((report >> 8) as usize) }))
    }

    #[inline]
    fn with_loan<T>(&self, action: impl FnOnce(&Loan) -> T) -> Option<T> {
        let is_ours = |loan: &&Arc<Loan>| loan.stream == self.mailboxes.stream;
        LOANS.try_with(|loans| loans.borrow().iter().find(is_ours).map(|loan| action(loan))).ok().flatten()
    }

    #[cold]
    fn lend_mailbox(&self) -> Result<Mailbox> {
        self.forbid_capture("make a thread's first call")?;
        let _current = self.enter()?;
        let lent = LOANS.try_with(|held| {
            let mut loans = lock(&self.mailboxes.loans);
            loans.extract_if(.., |loan| Arc::strong_count(loan) == 1).for_each(|ended| self.retire(&ended));
            let mailbox = self.take_spare().map_or_else(allocate, Ok)?;
            // SAFETY: nothing else uses it now. This also discards a fault that its last thread never collected.
            unsafe { mailbox.host.cast_mut().write_volatile(0) };
            let loan = Arc::new(Loan { stream: self.mailboxes.stream, mailbox, captured: AtomicBool::new(false) });
            loans.push(loan.clone());
            let mut held = held.borrow_mut();
            held.retain(|loan| Arc::strong_count(loan) > 1);
            held.push(loan);
            Ok(mailbox)
        });
        lent.map_err(|_| {
            error!(InvalidArgument, "{self} cannot be used from a thread-local's destructor; use it earlier")
        })?
    }

    /// For a stream that will launch nothing more.
    pub(super) fn retire_all_mailboxes(&self) {
        lock(&self.mailboxes.loans).drain(..).for_each(|loan| self.retire(&loan));
    }

    /// Makes a spare of a mailbox, or leaks it if there is no telling when it will be idle.
    fn retire(&self, loan: &Loan) {
        if loan.captured.load(Relaxed) {
            return;
        }
        // SAFETY: the stream is alive and its context is current.
        unsafe {
            let Ok(idle) = query!(cuEventCreate(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)) else { return };
            match call!(cuEventRecord(idle, self.handle)) {
                Ok(()) => lock(&self.context.spare_mailboxes).push(Spare { mailbox: loan.mailbox, idle }),
                Err(_) => drop(call!(cuEventDestroy_v2(idle))),
            }
        }
    }

    fn take_spare(&self) -> Option<Mailbox> {
        let mut spares = lock(&self.context.spare_mailboxes);
        // SAFETY: a spare owns its event.
        let ready = spares.iter().position(|spare| unsafe { bindings::cuEventQuery(spare.idle) } == SUCCESS)?;
        let Spare { mailbox, idle } = spares.swap_remove(ready);
        // SAFETY: as above.
        let _ = unsafe { bindings::cuEventDestroy_v2(idle) };
        Some(mailbox)
    }
}

fn allocate() -> Result<Mailbox> {
    // SAFETY: a context is current, and the memory is freed only if it is not returned.
    unsafe {
        let host = query!(cuMemHostAlloc(MAILBOX_WORDS * size_of::<u64>(), sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
        let device = query!(cuMemHostGetDevicePointer_v2(host, 0)).inspect_err(|_| drop(call!(cuMemFreeHost(host))))?;
        Ok(Mailbox { device, host: host.cast() })
    }
}
