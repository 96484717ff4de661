//! What all the streams of one GPU share: its primary context, limits, memory pool and compiler.

use super::bindings;
use super::driver::{Driver, call, query};
use super::gpu::Gpu;
use super::nvrtc::Nvrtc;
use super::pinned::{Spare, StagingBuffer};
use super::{profile, tuning};
use crate::error::{Result, error};
use crate::lock::lock;
use cudarc::driver::sys;
use std::ffi::{c_int, c_uint};
use std::sync::Mutex;

/// A GPU that is ready for use. It lives as long as the process.
pub(super) struct Context {
    pub(super) gpu: Gpu,
    pub(super) nvrtc: Nvrtc,
    pub(super) tuning: tuning::InUse,
    pub(super) handle: sys::CUcontext,
    /// Ours rather than the default one, whose settings other libraries share.
    pub(super) pool: Option<sys::CUmemoryPool>,
    pub(super) spare_mailboxes: Mutex<Vec<Spare>>,
    /// Staging memory that no stream is filling, oldest first.
    pub(super) spare_staging: Mutex<Vec<StagingBuffer>>,
    /// The allocations, with their sizes, of streams that were dropped where they could not free them.
    pub(super) orphans: Mutex<Vec<(u64, usize)>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    pub(super) fn get(ordinal: usize) -> Result<&'static Self> {
        static CONTEXTS: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());
        let mut contexts = lock(&CONTEXTS);
        if let Some(context) = contexts.iter().find(|context| context.gpu.ordinal == ordinal) {
            return Ok(context);
        }
        let context = Box::leak(Box::new(Self::new(ordinal)?));
        contexts.push(context);
        Ok(context)
    }

    fn new(ordinal: usize) -> Result<Self> {
        let driver = Driver::get()?;
        let mut gpu = Gpu::describe(driver, ordinal)?;
        if gpu.arch < 70 {
            let Gpu { name, arch, .. } = gpu;
            return Err(error!(
                Installation,
                "the {name} is sm_{arch}, and kernels need sm_70 or newer; set GPU_FUSE_DEVICE=cpu"
            ));
        }
        let nvrtc = Nvrtc::find(Some((driver, &gpu)))?;
        // SAFETY: the handle is a device's.
        let handle = unsafe { query!(cuDevicePrimaryCtxRetain(gpu.handle)) }?;
        let tuning = profile::apply(&mut gpu);
        let mut context = Self {
            gpu,
            nvrtc,
            tuning,
            handle,
            pool: None,
            spare_mailboxes: Mutex::default(),
            spare_staging: Mutex::default(),
            orphans: Mutex::default(),
        };
        if context.gpu.has_pools {
            // Where a pool is refused, plain allocation still works.
            context.pool = context.create_pool().ok();
        }
        Ok(context)
    }

    fn create_pool(&self) -> Result<sys::CUmemoryPool> {
        let _current = self.enter()?;
        let mut keep = u64::MAX;
        // SAFETY: zero is the default of every property. A location is two ints, its kind and its ordinal, which
        // the bindings name differently from version to version. The threshold is a u64.
        unsafe {
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            let location = [sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as c_int, self.gpu.ordinal as c_int];
            (&raw mut properties.location).cast::<[c_int; 2]>().write(location);
            let pool = query!(cuMemPoolCreate(&properties))?;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            // A pool that gives its memory back at every wait is slower, but still better than none.
            let _ = call!(cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()));
            Ok(pool)
        }
    }

    /// Makes this the calling thread's context until the guard is dropped.
    #[inline]
    pub(super) fn enter(&self) -> Result<Current> {
        // SAFETY: the driver has started.
        let previous = unsafe { query!(cuCtxGetCurrent()) }?;
        let mut current = Current { previous: None, mode: None };
        if previous != self.handle {
            // SAFETY: the context is never released.
            unsafe { call!(cuCtxSetCurrent(self.handle)) }?;
            // A thread without a context would get device 0's from the CUDA runtime anyway, so that one can stay.
            current.previous = (!previous.is_null() || self.gpu.ordinal != 0).then_some(previous);
        }
        Ok(current)
    }
}

/// Gives the thread back the context and the capture mode that another library had set.
pub(super) struct Current {
    previous: Option<sys::CUcontext>,
    mode: Option<c_uint>,
}

impl Current {
    /// Lets the thread allocate, free and wait while another stream is captured, which would else be invalidated.
    pub(super) fn relaxed(mut self) -> Self {
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as c_uint;
        // SAFETY: the driver has started. If it refuses, only a capture can suffer.
        self.mode = unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) }.ok().map(|()| mode);
        self
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some(mode) = &mut self.mode {
            // SAFETY: the driver gave this mode a moment ago.
            let _ = unsafe { bindings::cuThreadExchangeStreamCaptureMode(mode) };
        }
        if let Some(previous) = self.previous {
            // SAFETY: it was current on this thread a moment ago.
            let _ = unsafe { bindings::cuCtxSetCurrent(previous) };
        }
    }
}
