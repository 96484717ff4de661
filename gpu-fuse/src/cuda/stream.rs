//! A CUDA stream: what a [`Device`](crate::Device) is on a GPU.

use super::bindings;
use super::context::{Context, Current, Limits};
use super::driver::{call, query};
use super::mailbox::Mailboxes;
use super::memory::Deferred;
use super::scratch::ScratchSpace;
use super::staging::Chunk;
use crate::error::{Result, error};
use crate::lock::lock;
use crate::stats::{Counters, count};
use cudarc::driver::sys::{self, CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE};
use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};

/// The driver's second name for the null stream.
const LEGACY: usize = 1;
/// The handle that means a different stream on each thread.
const PER_THREAD: usize = 2;

/// Every stream in use, so that one stream is one device, with one scratch.
static STREAMS: Mutex<Vec<Weak<Stream>>> = Mutex::new(Vec::new());

pub(crate) struct Stream {
    pub(super) context: &'static Context,
    pub(super) handle: sys::CUstream,
    borrowed: bool,
    /// The only thread on which the handle means this stream, if there is just one.
    thread: Option<ThreadId>,
    /// Whether other code has the handle, and so could be capturing a graph.
    shared: AtomicBool,
    /// Whether it is in [`STREAMS`]. Until then, the thread that is making it holds that lock.
    listed: bool,
    /// The most blocks that a cooperative launch may ask for. Each refusal lowers it.
    pub(super) largest_grid: AtomicU32,
    counters: Counters,
    pub(super) deferred: Deferred,
    pub(super) scratch: Mutex<ScratchSpace>,
    pub(super) mailboxes: Mailboxes,
    /// The staging memory that uploads are filling.
    pub(super) chunk: Mutex<Option<Chunk>>,
    /// The same stream as cudarc knows it, which keeps it alive if cudarc made it.
    #[cfg(feature = "cudarc-0_19")]
    pub(crate) cudarc: std::sync::OnceLock<Arc<cudarc::driver::CudaStream>>,
}

// SAFETY: the driver's handles may be used from any thread; `enter` refuses the one exception.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}

impl Stream {
    /// This crate's own stream on a GPU, which lives as long as the process.
    pub(crate) fn own(ordinal: usize) -> Result<Arc<Self>> {
        static OWN: Mutex<Vec<Arc<Stream>>> = Mutex::new(Vec::new());
        let mut own = lock(&OWN);
        if let Some(stream) = own.iter().find(|stream| stream.ordinal() == ordinal) {
            return Ok(stream.clone());
        }
        let context = Context::get(ordinal)?;
        let _current = context.enter()?;
        // SAFETY: the context is current.
        let handle = unsafe { query!(cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        let stream = Self::new(context, handle, false, None).set_up(&mut lock(&STREAMS))?;
        own.push(stream.clone());
        Ok(stream)
    }

    /// # Safety
    ///
    /// `handle` is a stream, and outlives the result.
    pub(crate) unsafe fn borrow(ordinal: usize, handle: *mut c_void) -> Result<Arc<Self>> {
        let context = Context::get(ordinal)?;
        let handle: sys::CUstream = if handle.addr() == LEGACY { std::ptr::null_mut() } else { handle.cast() };
        let thread = (handle.addr() == PER_THREAD).then(|| thread::current().id());
        let mut streams = lock(&STREAMS);
        let same = |known: &Arc<Self>| (known.ordinal(), known.handle, known.thread) == (ordinal, handle, thread);
        if let Some(known) = streams.iter().filter_map(Weak::upgrade).find(same) {
            return Ok(known);
        }
        let stream = Self::new(context, handle, true, thread);
        let _current = stream.enter()?;
        stream.forbid_capture("make a device")?;
        let mut owner = std::ptr::null_mut();
        // SAFETY: the caller vouches for the handle.
        unsafe { call!(cuStreamGetCtx(handle, &mut owner)) }?;
        if owner != context.handle {
            return Err(error!(
                InvalidArgument,
                "the stream {handle:?} does not belong to the primary context of cuda:{ordinal}; create it there"
            ));
        }
        stream.set_up(&mut streams)
    }

    fn new(context: &'static Context, handle: sys::CUstream, borrowed: bool, thread: Option<ThreadId>) -> Self {
        Self {
            context,
            handle,
            borrowed,
            thread,
            shared: AtomicBool::new(borrowed),
            listed: false,
            largest_grid: AtomicU32::new(if context.gpu.limits.cooperative { u32::MAX } else { 1 }),
            counters: Counters::new(),
            deferred: Deferred::default(),
            scratch: Mutex::default(),
            mailboxes: Mailboxes::new(),
            chunk: Mutex::default(),
            #[cfg(feature = "cudarc-0_19")]
            cudarc: Default::default(),
        }
    }

    fn set_up(mut self, streams: &mut Vec<Weak<Self>>) -> Result<Arc<Self>> {
        self.create_barrier()?;
        self.listed = true;
        let stream = Arc::new(self);
        streams.retain(|known| known.strong_count() > 0);
        streams.push(Arc::downgrade(&stream));
        Ok(stream)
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

    /// Waits for the stream, and reports the calling thread's pending fault.
    pub(crate) fn wait(&self) -> Result<()> {
        self.forbid_capture("wait for the device")?;
        self.free_deferred_and_wait()?;
        self.take_fault()
    }

    /// Waits for the stream, which is not being captured, and leaves any fault pending.
    pub(super) fn synchronize(&self) -> Result<()> {
        let _current = self.enter()?;
        count(&self.counters.syncs, 1);
        // SAFETY: the stream is alive and its context is current.
        unsafe { call!(cuStreamSynchronize(self.handle)) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.release_scratch();
        self.release_barrier();
        self.release_chunk();
        // A mailbox that cannot be given back in order is leaked, since a kernel may still be using it.
        if let (Ok(_current), Ok(false)) = (self.enter(), self.is_capturing()) {
            let _ = self.free_deferred();
            self.retire_all_mailboxes();
            if !self.borrowed {
                // SAFETY: the stream is ours, and nothing refers to it any more.
                let _ = unsafe { bindings::cuStreamDestroy_v2(self.handle) };
            }
        }
        self.orphan_deferred();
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
