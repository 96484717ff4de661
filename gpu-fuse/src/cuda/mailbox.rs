//! Lends out mailboxes, through which kernels hand a thread their faults and host results with no copy.
//!
//! Each thread has one mailbox on each stream. When the thread or the stream ends, the mailbox becomes a spare, and
//! is used again once an event shows that the work queued before then is done.

use super::bindings::{self, SUCCESS};
use super::driver::{call, query};
use super::pinned::{Mailbox, Spare};
use super::stream::{Loan, Stream};
use crate::error::{Result, error};
use crate::lock::lock;
use cudarc::driver::sys;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    static LOANS: RefCell<Vec<Arc<Loan>>> = const { RefCell::new(Vec::new()) };
}

impl Stream {
    /// The calling thread's mailbox.
    #[inline]
    pub(super) fn mailbox(&self) -> Result<Mailbox> {
        let found = self.with_loan(|loan| {
            if self.is_capturing()? {
                loan.captured.store(true, Relaxed);
            }
            Ok(loan.mailbox)
        });
        found.unwrap_or_else(|| self.lend_mailbox())
    }

    /// Prints what the calling thread's kernels have logged, and reports its pending fault, once.
    ///
    /// # Safety
    ///
    /// The thread has waited for the stream since it last launched a kernel on it.
    pub(crate) unsafe fn take_fault(&self) -> Result<()> {
        // SAFETY: the mailbox is this thread's, and by the caller's promise its kernels have finished.
        unsafe { self.pending_fault().inspect_err(|_| _ = self.with_loan(|loan| loan.mailbox.clear_fault())) }
    }

    /// As [`Stream::take_fault`], but the fault stays pending.
    ///
    /// # Safety
    ///
    /// As for that method.
    pub(crate) unsafe fn pending_fault(&self) -> Result<()> {
        // SAFETY: the mailbox is this thread's, and by the caller's promise its kernels have finished.
        let collect = |loan: &Loan| unsafe {
            loan.mailbox.print_log();
            loan.mailbox.fault()
        };
        self.with_loan(collect).flatten().map_or(Ok(()), Err)
    }

    /// The calling thread's mailbox, with a log.
    #[cold]
    pub(super) fn mailbox_with_log(&self) -> Result<Mailbox> {
        let mailbox = self.mailbox()?;
        // SAFETY: the mailbox is this thread's.
        if !unsafe { mailbox.has_log() } {
            self.forbid_capture("make a thread's first call with a `dbg!`")?;
            let _current = self.enter()?;
            // SAFETY: the same, and it has no log.
            unsafe { mailbox.add_log() }?;
        }
        Ok(mailbox)
    }

    #[inline]
    fn with_loan<T>(&self, action: impl FnOnce(&Loan) -> T) -> Option<T> {
        let is_ours = |loan: &&Arc<Loan>| loan.stream == self.id;
        LOANS.try_with(|loans| loans.borrow().iter().find(is_ours).map(|loan| action(loan))).ok().flatten()
    }

    #[cold]
    fn lend_mailbox(&self) -> Result<Mailbox> {
        self.forbid_capture("make a thread's first call")?;
        let _current = self.enter()?;
        let lent = LOANS.try_with(|held| {
            let mut loans = lock(&self.loans);
            loans.extract_if(.., |loan| Arc::strong_count(loan) == 1).for_each(|ended| self.retire(&ended));
            let mailbox = self.take_spare().map_or_else(Mailbox::allocate, Ok)?;
            // SAFETY: nothing else uses it now. This also discards a fault that its last thread never collected.
            unsafe { mailbox.clear_fault() };
            let loan = Arc::new(Loan { stream: self.id, mailbox, captured: AtomicBool::new(false) });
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
        lock(&self.loans).drain(..).for_each(|loan| self.retire(&loan));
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
        // SAFETY: the event has happened, and nothing else refers to it.
        let _ = unsafe { bindings::cuEventDestroy_v2(idle) };
        Some(mailbox)
    }
}
