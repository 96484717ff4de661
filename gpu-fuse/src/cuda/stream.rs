//! A CUDA stream: what a [`Device`](crate::Device) is on a GPU.
//!
//! This file has a stream's state, and the calls that need only its handle. Other files add methods, each using only
//! those before it: `mailbox.rs`, `staging.rs`, `transfer.rs`, `memory.rs`, `scratch.rs`, `lifecycle.rs`.

use super::context::{Context, Current};
use super::driver::call;
use super::gpu::Limits;
use super::pinned::{Mailbox, StagingBuffer};
use crate::error::{Result, error};
use crate::lock::lock;
use crate::stats::{Counters, count};
use cudarc::driver::sys::{self, CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE};
use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};

/// Every stream in use, so that one stream is one device, with one scratch.
pub(super) static STREAMS: Mutex<Vec<Weak<Stream>>> = Mutex::new(Vec::new());

pub(crate) struct Stream {
    pub(super) context: &'static Context,
    pub(super) handle: sys::CUstream,
    /// Never reused, unlike its address and its handle.
    pub(super) id: u64,
    /// Whether another library made the handle, and will destroy it.
    pub(super) borrowed: bool,
    /// The only thread on which the handle means this stream, if there is just one.
    pub(super) thread: Option<ThreadId>,
    /// Whether other code has the handle, and so could be capturing a graph.
    shared: AtomicBool,
    /// Whether it is in [`STREAMS`]. Until then, the thread that is making it holds that lock.
    pub(super) listed: bool,
    /// The most blocks that a cooperative launch may ask for. Each refusal lowers it.
    pub(super) largest_grid: AtomicU32,
    counters: Counters,
    pub(super) deferred: Deferred,
    pub(super) scratch: Mutex<ScratchSpace>,
    /// The mailboxes that threads have for it.
    pub(super) loans: Mutex<Vec<Arc<Loan>>>,
    /// The staging memory that uploads are filling.
    pub(super) staging: Mutex<Option<StagingBuffer>>,
    /// The same stream as cudarc knows it, which keeps it alive if cudarc made it.
    #[cfg(feature = "cudarc-0_19")]
    pub(crate) cudarc: std::sync::OnceLock<Arc<cudarc::driver::CudaStream>>,
}

// SAFETY: the driver's handles may be used from any thread; `enter` refuses the one exception.
unsafe impl Send for Stream {}
// SAFETY: as for `Send`.
unsafe impl Sync for Stream {}

/// Allocations that were given up when they could not be freed: during a capture, on the wrong thread, or on a GPU
/// without pools, where freeing waits.
#[derive(Default)]
pub(super) struct Deferred {
    /// Addresses and sizes.
    pub(super) allocations: Mutex<Vec<(u64, usize)>>,
    /// Spares the usual case the lock.
    pub(super) any: AtomicBool,
}

/// The memory that all of a stream's kernels share. See `scratch.rs`.
#[derive(Default)]
pub(super) struct ScratchSpace {
    pub(super) barrier: DeviceMemory,
    pub(super) memory: DeviceMemory,
}

/// Device memory that the stream allocated for itself. By default it is empty.
#[derive(Default)]
pub(super) struct DeviceMemory {
    pub(super) address: u64,
    pub(super) bytes: usize,
    /// A graph holds the address, and nothing tells when a graph is destroyed, so it is never freed.
    pub(super) captured: bool,
}

/// A mailbox on loan. The stream holds one reference and the thread the other, so each can tell when the other ends.
pub(super) struct Loan {
    /// The stream's [`id`](Stream::id).
    pub(super) stream: u64,
    pub(super) mailbox: Mailbox,
    /// A graph holds the address, so it is never lent again.
    pub(super) captured: AtomicBool,
}

impl Stream {
    pub(super) fn new(
        context: &'static Context,
        handle: sys::CUstream,
        borrowed: bool,
        thread: Option<ThreadId>,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            context,
            handle,
            id: NEXT_ID.fetch_add(1, Relaxed),
            borrowed,
            thread,
            shared: AtomicBool::new(borrowed),
            listed: false,
            largest_grid: AtomicU32::new(if context.gpu.limits.cooperative { u32::MAX } else { 1 }),
            counters: Counters::new(),
            deferred: Deferred::default(),
            scratch: Mutex::default(),
            loans: Mutex::default(),
            staging: Mutex::default(),
            #[cfg(feature = "cudarc-0_19")]
            cudarc: Default::default(),
        }
    }

    /// The GPU's other streams, which cannot be told while this one is being made.
    pub(super) fn others(&self) -> Option<Vec<Arc<Self>>> {
        let mut all: Vec<_> = self.listed.then(|| lock(&STREAMS).iter().filter_map(Weak::upgrade).collect())?;
        all.retain(|other| other.ordinal() == self.ordinal() && !std::ptr::eq(&**other, self));
        Some(all)
    }

    #[inline]
    pub(crate) fn ordinal(&self) -> usize {
        self.context.gpu.ordinal
    }

    #[inline]
    pub(crate) fn limits(&self) -> &Limits {
        &self.context.gpu.limits
    }

    #[inline]
    pub(crate) fn counters(&self) -> &Counters {
        &self.counters
    }

    /// The handle, for code outside this crate.
    pub(crate) fn hand_out(&self) -> *mut c_void {
        self.shared.store(true, Relaxed);
        self.handle.cast()
    }

    #[cfg(feature = "cudarc-0_19")]
    pub(crate) fn for_cudarc(&self) -> Result<&Arc<cudarc::driver::CudaStream>> {
        let _current = self.enter()?;
        if let Some(stream) = self.cudarc.get() {
            return Ok(stream);
        }
        // cudarc finds the driver for itself, and may have found a stub, which cannot even describe its errors.
        let context = cudarc::driver::CudaContext::new(self.ordinal())
            .map_err(|refusal| super::driver::failure(&format!("cudarc's start on {self}"), refusal.0 as i32))?;
        // SAFETY: our own streams are never destroyed, and whoever lent this one keeps it alive.
        Ok(self.cudarc.get_or_init(|| unsafe { context.wrap_borrowed_stream(self.hand_out().cast()) }))
    }

    /// Lets the calling thread use the handle until the guard is dropped.
    pub(super) fn enter(&self) -> Result<Current> {
        self.enter_to_queue().map(Current::relaxed)
    }

    /// As [`Stream::enter`], but quicker, for calls that no capture objects to.
    #[inline]
    pub(super) fn enter_to_queue(&self) -> Result<Current> {
        if self.thread.is_some_and(|owner| owner != thread::current().id()) {
            return Err(error!(
                InvalidArgument,
                "{self} is another thread's per-thread stream; use it on that thread, or use an ordinary stream"
            ));
        }
        self.context.enter()
    }

    /// Whether work is being recorded in a graph instead of run.
    #[inline]
    pub(super) fn is_capturing(&self) -> Result<bool> {
        Ok(self.shared.load(Relaxed) && self.capture_status()? != CU_STREAM_CAPTURE_STATUS_NONE as u32)
    }

    /// A `CUstreamCaptureStatus`.
    pub(super) fn capture_status(&self) -> Result<u32> {
        let (_current, mut status) = (self.enter_to_queue()?, 0);
        // SAFETY: the stream is alive and its context is current.
        unsafe { call!(cuStreamIsCapturing(self.handle, &mut status)) }.map(|()| status)
    }

    /// Fails during a capture, which the driver's own refusal would invalidate. `what` follows the word "cannot".
    #[inline]
    pub(crate) fn forbid_capture(&self, what: &str) -> Result<()> {
        if self.is_capturing()? {
            return Err(error!(
                Capture,
                "cannot {what} while {self} is being captured in a CUDA graph; capture only fused calls that \
                 return nothing, and run each once beforehand, on the same thread and with the same shapes"
            ));
        }
        Ok(())
    }

    /// Waits for the stream, which is not being captured, and leaves any fault pending.
    pub(super) fn synchronize(&self) -> Result<()> {
        let _current = self.enter()?;
        count(&self.counters.syncs, 1);
        // SAFETY: the stream is alive and its context is current.
        unsafe { call!(cuStreamSynchronize(self.handle)) }
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cuda:{} ({}", self.ordinal(), self.context.gpu.name)?;
        if self.borrowed {
            write!(f, ", stream {:?}", self.handle)?;
        }
        f.write_str(")")
    }
}
