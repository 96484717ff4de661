//! Where arrays live and kernels run.

use crate::cuda::Stream;
use crate::error::{Error, Result, error};
use crate::stats::{Counters, Stats};
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

static CPU_COUNTERS: Counters = Counters::new();

/// The CPU, or one stream of a CUDA GPU. Work on a device runs in the order it was asked for.
///
/// Clones are cheap, and equal to the original.
#[derive(Clone)]
pub struct Device(pub(crate) Option<Arc<Stream>>);

impl Device {
    /// CUDA device 0, or the CPU if the machine has no NVIDIA driver or no GPU.
    ///
    /// The environment variable `GPU_FUSE_DEVICE` overrides the choice with `cpu`, `cuda` or `cuda:N`.
    ///
    /// # Errors
    ///
    /// A GPU that is present but cannot be used is an error that says how to mend it.
    pub fn auto() -> Result<Self> {
        let choice = std::env::var_os("GPU_FUSE_DEVICE").unwrap_or_default();
        match &*choice.to_string_lossy() {
            "" => match Self::cuda(0) {
                Err(Error::NoGpu { .. }) => Ok(Self::cpu()),
                outcome => outcome,
            },
            "cpu" => Ok(Self::cpu()),
            "cuda" => Self::cuda(0),
            other => match other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()) {
                Some(ordinal) => Self::cuda(ordinal),
                None => {
                    Err(error!(InvalidArgument, "GPU_FUSE_DEVICE is `{other}`; set it to `cpu`, `cuda` or `cuda:N`"))
                }
            },
        }
    }

    /// The CPU.
    pub const fn cpu() -> Self {
        Self(None)
    }

    /// The GPU with this ordinal. Every call with one ordinal gives the same device and the same stream.
    ///
    /// # Errors
    ///
    /// [`Error::NoGpu`] without a driver or a GPU, and [`Error::Installation`] without a suitable NVRTC.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self(Some(Stream::own(ordinal)?)))
    }

    /// A device that queues its work on another library's `CUstream` or `cudaStream_t`.
    ///
    /// One stream always gives one device. A device made from the per-thread stream (`0x2`) works only on the
    /// thread that made it.
    ///
    /// # Errors
    ///
    /// As for [`cuda`](Self::cuda), and [`Error::InvalidArgument`] if the stream is of another
    /// context.
    ///
    /// # Safety
    ///
    /// `stream` is a stream of the GPU's primary context, and is not destroyed before the device and all that
    /// was made from it have been dropped.
    #[allow(unsafe_code)]
    pub unsafe fn from_raw_stream(ordinal: usize, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(Some(unsafe { Stream::borrow(ordinal, stream) }?)))
    }

    /// The `CUstream` that this device queues its work on, or `None` for the CPU. Do not destroy it.
    pub fn raw_stream(&self) -> Option<*mut c_void> {
        self.stream().map(Stream::hand_out)
    }

    /// Whether this is a GPU.
    #[inline]
    pub fn is_cuda(&self) -> bool {
        self.0.is_some()
    }

    /// Waits for all the work queued so far.
    ///
    /// # Errors
    ///
    /// Like every wait, reports a fault in a kernel that this thread launched since its last wait.
    pub fn synchronize(&self) -> Result<()> {
        self.stream().map_or(Ok(()), Stream::wait)
    }

    /// Gives back the memory that is kept only for speed, so that other libraries and processes can have it.
    ///
    /// On a GPU, this waits for every device on that GPU, and returns their scratch and the pool's free memory to the
    /// driver. It leaves alone a stream that is being captured, and scratch that a CUDA graph uses. On the CPU, it
    /// empties the pool of large blocks. Arrays stay as they are, and later calls allocate what they need again.
    ///
    /// ```
    /// use gpu_fuse::{Device, Vector};
    ///
    /// let device = Device::auto()?;
    /// drop(Vector::<f32>::zeros(&device, [1 << 20])?); // kept for the next array
    /// device.trim()?; // given back
    /// # Ok::<(), gpu_fuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`synchronize`](Self::synchronize).
    pub fn trim(&self) -> Result<()> {
        match self.stream() {
            Some(stream) => stream.trim()?,
            None => crate::cpu::memory::trim(),
        }
        Ok(())
    }

    /// What this device has done so far.
    pub fn stats(&self) -> Stats {
        self.counters().read()
    }

    #[inline]
    pub(crate) fn stream(&self) -> Option<&Stream> {
        self.0.as_deref()
    }

    #[inline]
    pub(crate) fn counters(&self) -> &Counters {
        self.stream().map_or(&CPU_COUNTERS, Stream::counters)
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stream() {
            Some(stream) => f.pad(&stream.to_string()),
            None => f.pad("cpu"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
