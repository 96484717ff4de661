//! The two kinds of pinned host memory: mailboxes, which kernels write, and buffers in which uploads are staged.
//!
//! Neither is ever freed. `mailbox.rs` and `staging.rs` lend them to streams, and take them back as spares.

use super::abi::{CALL_WORD, DETAIL_BITS, EXTENT_WORD, FAULT_WORD, FIRST_RESULT_WORD, HOST_LOG_WORD, MAILBOX_WORDS};
use super::abi::{LOG_HEADER, LOG_WORD, LOG_WORDS, PLAN_BITS};
use super::driver::{call, query};
use crate::contract::{WORD_BYTES, fault};
use crate::error::{Error, Result};
use crate::kernel::plan::Plan;
use crate::kernel::problem;
use cudarc::driver::sys;
use std::ptr;

/// [`MAILBOX_WORDS`] words that both the host and a GPU can address.
///
/// The first few take a fault, and say where the log of `dbg!` is. The rest carry results, and are valid from a wait
/// until the thread's next use of the device.
#[derive(Clone, Copy)]
pub(super) struct Mailbox {
    device: u64,
    host: *mut u64,
}

// SAFETY: the memory is never freed, and only `unsafe` methods touch it.
unsafe impl Send for Mailbox {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    /// The bytes that take results.
    pub(super) const RESULT_BYTES: usize = (MAILBOX_WORDS - FIRST_RESULT_WORD) * WORD_BYTES;

    /// A new mailbox, in the current context.
    pub(super) fn allocate() -> Result<Self> {
        Self::with_words(MAILBOX_WORDS)
    }

    /// So many words, which are zero.
    fn with_words(words: usize) -> Result<Self> {
        // SAFETY: the driver checks the context, and the memory is freed only if it is not returned.
        unsafe {
            let host = query!(cuMemHostAlloc(words * WORD_BYTES, sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
            let device =
                query!(cuMemHostGetDevicePointer_v2(host, 0)).inspect_err(|_| drop(call!(cuMemFreeHost(host))))?;
            host.cast::<u64>().write_bytes(0, words);
            Ok(Mailbox { device, host: host.cast() })
        }
    }

    /// Its address for a kernel.
    #[inline]
    pub(super) fn device_address(self) -> u64 {
        self.device
    }

    /// The host's address of the first word that takes a result.
    #[inline]
    pub(super) fn results(self) -> *mut u64 {
        self.host.wrapping_add(FIRST_RESULT_WORD)
    }

    /// # Safety
    ///
    /// The mailbox is lent to this thread, and no kernel that may write the word is queued or running.
    unsafe fn word(self, position: usize) -> u64 {
        // SAFETY: the word is in the mailbox, and by the caller's promise nothing is writing it.
        unsafe { self.host.add(position).read_volatile() }
    }

    /// The fault that a kernel has reported.
    ///
    /// # Safety
    ///
    /// The mailbox is lent to this thread, and no kernel that has its address is queued or running.
    pub(super) unsafe fn fault(self) -> Option<Error> {
        // SAFETY: the caller's promise.
        let [call, code, extent] = [CALL_WORD, FAULT_WORD, EXTENT_WORD].map(|word| unsafe { self.word(word) });
        // SAFETY: beside a fault's code, a kernel writes its name.
        (code != fault::NONE).then(|| problem::fault(unsafe { plan_of(call) }, code, |_| extent % (1 << DETAIL_BITS)))
    }

    /// # Safety
    ///
    /// As for [`Mailbox::fault`].
    pub(super) unsafe fn clear_fault(self) {
        for word in [CALL_WORD, FAULT_WORD, EXTENT_WORD] {
            // SAFETY: the word is in the mailbox, and by the caller's promise nothing else is using it.
            unsafe { self.host.add(word).write_volatile(0) }
        }
    }

    /// # Safety
    ///
    /// The mailbox is lent to this thread.
    pub(super) unsafe fn has_log(self) -> bool {
        // SAFETY: the caller's promise. No kernel writes this word.
        unsafe { self.word(HOST_LOG_WORD) != 0 }
    }

    /// Gives the mailbox a log, in the current context. Few programs need one.
    ///
    /// # Safety
    ///
    /// The mailbox is lent to this thread, and has no log, so no kernel reads these words.
    pub(super) unsafe fn add_log(self) -> Result<()> {
        let log = Self::with_words(LOG_WORDS)?;
        // SAFETY: the caller's promise.
        unsafe {
            self.host.add(LOG_WORD).write_volatile(log.device);
            self.host.add(HOST_LOG_WORD).write_volatile(log.host.expose_provenance() as u64);
        }
        Ok(())
    }

    /// Prints what kernels have logged, and empties the log.
    ///
    /// # Safety
    ///
    /// As for [`Mailbox::fault`].
    pub(super) unsafe fn print_log(self) {
        // SAFETY: the caller's promise.
        let log: *mut u64 = ptr::with_exposed_provenance_mut(unsafe { self.word(HOST_LOG_WORD) } as usize);
        if log.is_null() {
            return;
        }
        // SAFETY: a log has so many words, and by the caller's promise nothing else is using them.
        let (header, entries) = unsafe { std::slice::from_raw_parts_mut(log, LOG_WORDS) }.split_at_mut(LOG_HEADER);
        let mut rest = entries[..header[0] as usize].as_chunks().0;
        while let Some((&[call, print], scalars)) = rest.split_first() {
            // SAFETY: each entry begins with its kernel's name.
            let (print, own) = (&unsafe { plan_of(call) }.prints[print as usize], scalars);
            print.write(&own[..print.scalars()]);
            rest = &own[print.scalars()..];
        }
        if header[1] > 0 {
            eprintln!("[{} more lines of `dbg!` found no room; wait for the device more often]", header[1]);
        }
        header.fill(0);
    }
}

/// # Safety
///
/// `call` is the name that a kernel was launched with.
unsafe fn plan_of(call: u64) -> &'static Plan {
    // SAFETY: its low bits are the address of a static plan.
    unsafe { &*ptr::with_exposed_provenance((call % (1 << PLAN_BITS)) as usize) }
}

/// A mailbox that no thread has, and that is free once its event has happened.
pub(super) struct Spare {
    pub(super) mailbox: Mailbox,
    pub(super) idle: sys::CUevent,
}

/// [`StagingBuffer::BYTES`] bytes that uploads fill from the front.
pub(super) struct StagingBuffer {
    memory: *mut u8,
    used: usize,
    read: sys::CUevent,
}

impl StagingBuffer {
    const BYTES: usize = 256 << 10;
    const ALIGNMENT: usize = 16;

    /// An empty buffer, in the current context.
    pub(super) fn allocate() -> Result<Self> {
        // SAFETY: the driver checks the context, and the event is destroyed only if it is not returned.
        unsafe {
            let read = query!(cuEventCreate(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            let memory =
                query!(cuMemHostAlloc(Self::BYTES, 0)).inspect_err(|_| drop(call!(cuEventDestroy_v2(read))))?;
            Ok(StagingBuffer { memory: memory.cast(), used: 0, read })
        }
    }

    /// The event that is recorded after each copy out of the buffer. It is never destroyed.
    pub(super) fn read_event(&self) -> sys::CUevent {
        self.read
    }

    pub(super) fn has_room(&self, bytes: usize) -> bool {
        bytes <= Self::BYTES - self.used
    }

    /// Appends `data`, for which there must be room, and returns its address.
    pub(super) fn push<T: Copy>(&mut self, data: &[T]) -> *const u8 {
        let (bytes, staged) = (size_of_val(data), self.memory.wrapping_add(self.used));
        assert!(self.has_room(bytes), "an upload overflows its staging buffer");
        // SAFETY: the buffer has room there, and no queued copy reads beyond what is used.
        unsafe { staged.copy_from_nonoverlapping(data.as_ptr().cast(), bytes) };
        self.used += bytes.next_multiple_of(Self::ALIGNMENT);
        staged
    }

    /// # Safety
    ///
    /// Every copy out of the buffer has finished.
    pub(super) unsafe fn emptied(self) -> Self {
        StagingBuffer { used: 0, ..self }
    }
}
