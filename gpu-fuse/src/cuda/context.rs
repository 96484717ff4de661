//! What all the streams of one GPU share: its primary context, limits, memory pool and compiler.

use super::bindings;
use super::driver::{Driver, call, query};
use super::mailbox::Spare;
use super::nvrtc::Nvrtc;
use super::staging::Chunk;
use super::{profile, tuning};
use crate::error::{Result, error};
use crate::lock::lock;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use std::ffi::{CStr, c_int, c_uint};
use std::sync::Mutex;

/// What a GPU allows a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) sms: u32,
    pub(crate) shared_per_sm: u32,
    /// The most that a block can opt in to, static and dynamic together.
    pub(crate) shared_per_block: u32,
    /// What the driver takes from each block.
    pub(crate) reserved_shared: u32,
    pub(crate) cooperative: bool,
    /// Whether a long kernel is killed because the GPU drives a display.
    pub(crate) watchdog: bool,
}

/// A GPU's description, which needs no context.
pub(super) struct Gpu {
    pub(super) ordinal: usize,
    pub(super) name: String,
    /// The compute capability, as in `sm_90`.
    pub(super) arch: c_int,
    pub(super) limits: Limits,
    has_pools: bool,
    handle: sys::CUdevice,
}

impl Gpu {
    pub(super) fn describe(driver: &Driver, ordinal: usize) -> Result<Self> {
        if ordinal >= driver.gpus {
            let last = driver.gpus - 1;
            return Err(error!(InvalidArgument, "there is no device cuda:{ordinal}; the last one is cuda:{last}"));
        }
        // SAFETY: the driver has started.
        let handle = unsafe { query!(cuDeviceGet(ordinal as c_int)) }?;
        let mut name = [0u8; 256];
        // SAFETY: the buffer is longer than the length given.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, handle)) }?;
        // SAFETY: the handle is a device's.
        let get = |attribute| unsafe { query!(cuDeviceGetAttribute(attribute, handle)) };
        Ok(Self {
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            arch: 10 * get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            limits: Limits {
                sms: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
                shared_per_sm: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)? as u32,
                shared_per_block: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as u32,
                reserved_shared: get(Attribute::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)? as u32,
                cooperative: get(Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
                watchdog: get(Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
            },
            has_pools: get(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            handle,
        })
    }
}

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
    pub(super) spare_chunks: Mutex<Vec<Chunk>>,
    /// The blocks, with their sizes, of streams that were dropped where they could not free them.
    pub(super) orphans: Mutex<Vec<(u64, usize)>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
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
            spare_chunks: Mutex::default(),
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
