//! The driver calls that only the `gpu-fuse` command makes, to measure and to tune a GPU.

use super::driver::{Driver, call, query};
use super::gpu::Gpu;
use super::profile::Profile;
use super::stream::Stream;
use super::tuning::Tuning;
use crate::error::{Result, error};
use cudarc::driver::sys;
use std::path::PathBuf;
use std::ptr;
use std::sync::Arc;

impl Stream {
    /// Fails if `GPU_FUSE_TUNING` would fail every launch.
    pub(crate) fn check_tuning(&self) -> Result<()> {
        self.context.tuning.get().map(drop)
    }

    /// The bytes of memory that no process holds.
    pub(crate) fn free_bytes(&self) -> Result<usize> {
        let (_current, mut total) = (self.enter()?, 0);
        // SAFETY: the context is current, and the pointer is to a local.
        unsafe { query!(cuMemGetInfo_v2(&mut total)) }
    }

    /// Another stream of the same GPU. It is never destroyed.
    pub(crate) fn sibling(&self) -> Result<Arc<Stream>> {
        let _current = self.enter()?;
        // SAFETY: the primary context is current, so the stream is one of its own, and nothing destroys it.
        unsafe {
            let handle = query!(cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
            Stream::borrow(self.ordinal(), handle.cast())
        }
    }

    /// Queues `count` of the driver's own copies.
    ///
    /// # Safety
    ///
    /// `from` and `to` are each `bytes` bytes of this stream's memory, and the caller may write `to`.
    pub(crate) unsafe fn copy_repeatedly(&self, from: u64, to: u64, bytes: usize, count: usize) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: the caller's promise.
        (0..count).try_for_each(|_| unsafe { call!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.handle)) })
    }

    /// A function that queues any number of empty kernels, with nothing of this crate's between the launches.
    pub(crate) fn empty_launches(&self) -> Result<impl FnMut(usize) -> Result<()>> {
        let (context, _current) = (self.context, self.enter()?);
        let target = context.nvrtc.target(context.gpu.arch);
        let image = context.nvrtc.compile(c"extern \"C\" __global__ void nothing() {}", target)?;
        // SAFETY: the image is NVRTC's, whole, and the context is current. The module is never unloaded.
        let kernel = unsafe {
            let module = query!(cuModuleLoadData(image.as_ptr().cast()))?;
            query!(cuModuleGetFunction(module, c"nothing".as_ptr()))
        }?;
        Ok(move |count| {
            let (_current, stream, none) = (self.enter()?, self.handle, ptr::null_mut());
            // SAFETY: the kernel has no parameter and touches no memory.
            (0..count)
                .try_for_each(|_| unsafe { call!(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, none, none)) })
        })
    }

    /// Captures `calls` in a graph, and queues that graph `replays` times.
    ///
    /// # Safety
    ///
    /// The arrays that the calls use outlive this function, and nothing else uses them or the stream meanwhile.
    pub(crate) unsafe fn replay(&self, calls: impl FnOnce() -> Result<()>, replays: usize) -> Result<()> {
        // Only a stream that was handed out looks for a capture.
        let (_current, stream) = (self.enter_to_queue()?, self.hand_out().cast());
        // SAFETY: the stream is alive and its context is current. The capture ends even if the calls fail. The driver
        // keeps what a graph's queued launches need when it is destroyed, and the caller vouches for their arrays.
        unsafe {
            call!(cuStreamBeginCapture_v2(
                stream,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as u32
            ))?;
            let (captured, mut graph) = (calls(), ptr::null_mut());
            call!(cuStreamEndCapture(stream, &mut graph))?;
            let executable = captured.and_then(|()| query!(cuGraphInstantiateWithFlags(graph, 0)));
            call!(cuGraphDestroy(graph))?;
            let executable = executable?;
            let queued = (0..replays).try_for_each(|_| call!(cuGraphLaunch(executable, stream)));
            queued.and(call!(cuGraphExecDestroy(executable)))
        }
    }

    /// Makes later launches on this GPU use the defaults and these settings, in place of any profile or override.
    pub(crate) fn retune(&self, settings: &str) -> Result<()> {
        self.context.tuning.replace(allowed(settings)?);
        Ok(())
    }

    /// A function that stores settings as the profile for this model of GPU, and gives its path. Fails at once if
    /// that function would.
    pub(crate) fn profile_writer(&self) -> Result<impl Fn(&str) -> Result<PathBuf> + use<>> {
        const CURE: &str = "name a writable directory in GPU_FUSE_CACHE_DIR";
        let profile = Profile::of(&Gpu::describe(Driver::get()?, self.ordinal())?)
            .ok_or_else(|| error!(Installation, "there is no home directory to keep a profile in; {CURE}"))?;
        let refusal = error!(Installation, "the profile {} cannot be written; {CURE}", profile.path().display());
        if !profile.can_be_written() {
            return Err(refusal);
        }
        Ok(move |settings: &str| {
            allowed(settings)?;
            if profile.write(settings) { Ok(profile.path()) } else { Err(refusal.clone()) }
        })
    }
}

fn allowed(settings: &str) -> Result<Tuning> {
    Tuning::of_tunables(settings).ok_or_else(|| error!(InvalidArgument, "a profile cannot hold `{settings}`"))
}
