//! Loads kernels and launches them.

use super::bindings::{self, COOPERATIVE_LAUNCH_TOO_LARGE, NOT_SUPPORTED};
use super::cache::Cache;
use super::driver::{call, check, query};
use super::stream::Stream;
use crate::error::{Result, error};
use crate::stats::count;
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};
use std::ffi::{CStr, CString, c_int};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

/// A loaded kernel, valid on every stream of its GPU for as long as the process lives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoadedKernel {
    handle: sys::CUfunction,
    pub(crate) static_shared: u32,
    /// How many blocks fit on one multiprocessor, with no dynamic shared memory.
    pub(crate) blocks_per_sm: u32,
    /// What a thread has: registers, and bytes of local memory.
    pub(crate) registers: u32,
    pub(crate) local: u32,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for LoadedKernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for LoadedKernel {}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LaunchShape {
    pub(crate) blocks: u32,
    pub(crate) threads: u32,
    /// Bytes of dynamic shared memory for each block.
    pub(crate) shared: u32,
    pub(crate) cooperative: bool,
}

impl Stream {
    /// Loads the kernel `entry` of `source`, from the disk cache or through NVRTC, for blocks of `threads`.
    pub(crate) fn load(&self, source: &str, entry: &str, threads: u32) -> Result<LoadedKernel> {
        self.forbid_capture("load a kernel")?;
        let _current = self.enter()?;
        let (Ok(text), Ok(entry)) = (CString::new(source), CString::new(entry)) else {
            return Err(error!(Compilation, "the source of the kernel `{entry}` holds a NUL character"));
        };
        let nvrtc = &self.context.nvrtc;
        let target = nvrtc.target(self.context.gpu.arch);
        let cache = Cache::for_user();
        let key = Cache::key(&[&nvrtc.version.to_string(), &target.options().join(" "), source]);
        if let Some(image) = cache.as_ref().and_then(|cache| cache.read(&key))
            // SAFETY: the cache is private to the user, and gives only what NVRTC made, if its checksum holds.
            && let Ok(kernel) = unsafe { self.load_image(&image, &entry, threads) }
        {
            return Ok(kernel);
        }
        count(&self.counters().compilations, 1);
        let image = nvrtc.compile(&text, target)?;
        if let Some(cache) = cache {
            cache.write(&key, &image);
        }
        // SAFETY: NVRTC has just made it.
        unsafe { self.load_image(&image, &entry, threads) }
    }

    /// # Safety
    ///
    /// The image is NVRTC's, and whole. The driver is not told its length.
    unsafe fn load_image(&self, image: &[u8], entry: &CStr, threads: u32) -> Result<LoadedKernel> {
        // SAFETY: the caller's promise. The context is current.
        let module = unsafe { query!(cuModuleLoadData(image.as_ptr().cast())) }?;
        // SAFETY: the module is loaded.
        let prepare = || unsafe {
            let handle = query!(cuModuleGetFunction(module, entry.as_ptr()))?;
            let attribute = |which| query!(cuFuncGetAttribute(which, handle)).map(|value| value as u32);
            let static_shared = attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let registers = attribute(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?;
            let local = attribute(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?;
            let dynamic = (self.limits().shared_per_block - static_shared) as c_int;
            call!(cuFuncSetAttribute(handle, Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic))?;
            let blocks = query!(cuOccupancyMaxActiveBlocksPerMultiprocessor(handle, threads as c_int, 0))?;
            Ok(LoadedKernel { handle, static_shared, blocks_per_sm: blocks as u32, registers, local })
        };
        // SAFETY: nothing refers to the module.
        prepare().inspect_err(|_| drop(unsafe { call!(cuModuleUnload(module)) }))
    }

    /// Queues a kernel. Returns `false`, having done nothing, if a cooperative launch must shrink to
    /// [`Stream::largest_grid`].
    ///
    /// # Safety
    ///
    /// The kernel was loaded on this GPU and has one parameter, of exactly these words. With them and this shape, it
    /// touches only memory that the caller may touch, and writes to a mailbox only what [`Stream::mailbox`] allows.
    #[inline]
    pub(crate) unsafe fn launch(&self, kernel: LoadedKernel, shape: LaunchShape, words: &[u64]) -> Result<bool> {
        let LaunchShape { blocks, threads, shared, cooperative } = shape;
        if cooperative && u64::from(blocks) > self.largest_grid() {
            return Ok(false);
        }
        let _current = self.enter_to_queue()?;
        let mut parameters = [words.as_ptr().cast_mut().cast()];
        let (kernel, stream, parameters) = (kernel.handle, self.handle, parameters.as_mut_ptr());
        if cooperative {
            // SAFETY: the caller's promise. The driver copies the parameter before it returns.
            match unsafe {
                bindings::cuLaunchCooperativeKernel(kernel, blocks, 1, 1, threads, 1, 1, shared, stream, parameters)
            } {
                // Fewer multiprocessors may be used than the device has, as under MPS.
                COOPERATIVE_LAUNCH_TOO_LARGE => return self.note_refusal(blocks / 2).map(|()| false),
                // No cooperative launch would do, but one block needs none.
                NOT_SUPPORTED => return self.note_refusal(1).map(|()| false),
                code => check("cuLaunchCooperativeKernel", code)?,
            }
        } else {
            let extra = ptr::null_mut();
            // SAFETY: the caller's promise. The driver copies the parameter before it returns.
            unsafe { call!(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, shared, stream, parameters, extra)) }?;
        }
        count(&self.counters().launches, 1);
        Ok(true)
    }

    /// The most blocks that a kernel with a grid barrier may have on this stream.
    #[inline]
    pub(crate) fn largest_grid(&self) -> u64 {
        self.largest_grid.load(Relaxed).into()
    }

    /// Keeps later cooperative launches to `most` blocks, so that they are not refused again.
    #[cold]
    fn note_refusal(&self, most: u32) -> Result<()> {
        count(&self.counters().refused_launches, 1);
        self.largest_grid.fetch_min(most.max(1), Relaxed);
        if self.capture_status()? == sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_INVALIDATED as u32 {
            return Err(error!(
                Driver,
                "the driver refused a cooperative launch on {self}, which has invalidated the capture of a CUDA \
                 graph; run the call once on this stream, and then capture it again"
            ));
        }
        Ok(())
    }
}
