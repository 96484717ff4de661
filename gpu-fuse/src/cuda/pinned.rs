//! The two kinds of pinned host memory: mailboxes, which kernels write, and buffers in which uploads are staged.
//!
//! Neither is ever freed. `mailbox.rs` and `staging.rs` lend them to streams, and take them back as spares.

use super::abi::{FAULT_CODE_BITS, FAULT_WORD, FIRST_RESULT_WORD, MAILBOX_WORDS};
use super::driver::{call, query};
use crate::contract::{Problem, WORD_BYTES};
use crate::error::Result;
use cudarc::driver::sys;
use std::ptr;

/// [`MAILBOX_WORDS`] words that both the host and a GPU can address.
///
/// [`FAULT_WORD`] is zero, or a fault's code below the address of a static `&'static str` that holds the function's
/// name. The rest carry results, and are valid from a wait until the thread's next use of the device.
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
        // SAFETY: the driver checks the context, and the memory is freed only if it is not returned.
        unsafe {
            let host = query!(cuMemHostAlloc(MAILBOX_WORDS * WORD_BYTES, sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
            let device =
                query!(cuMemHostGetDevicePointer_v2(host, 0)).inspect_err(|_| drop(call!(cuMemFreeHost(host))))?;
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

    /// The fault that a kernel has reported, and the name of that kernel's function.
    ///
    /// # Safety
    ///
    /// The mailbox is lent to this thread, and no kernel that has its address is queued or running.
    pub(super) unsafe fn fault(self) -> Option<(Problem, &'static str)> {
        // SAFETY: the word is in the mailbox, and by the caller's promise nothing is writing it.
        let report = unsafe { self.host.add(FAULT_WORD).read_volatile() };
        let problem = Problem::from_code(report as u8)?;
        // SAFETY: beside a fault's code, kernels write only the address of a static name.
        Some((problem, unsafe { *ptr::with_exposed_provenance::<&'static str>((report >> FAULT_CODE_BITS) as usize) }))
    }

    /// # Safety
    ///
    /// As for [`Mailbox::fault`].
    pub(super) unsafe fn clear_fault(self) {
        // SAFETY: the word is in the mailbox, and by the caller's promise nothing else is using it.
        unsafe { self.host.add(FAULT_WORD).write_volatile(0) }
    }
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
