//! What the `gpu-fuse` command does with a GPU, beyond what the public API can.

use crate::array::Vector;
use crate::cuda::Stream;
use crate::device::Device;
use crate::error::Result;
use std::path::PathBuf;

/// A device that is a GPU.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    /// The device that is probed.
    pub device: &'a Device,
    stream: &'a Stream,
}

impl<'a> Probe<'a> {
    /// `None` for the CPU. Fails if `GPU_FUSE_TUNING` would fail every launch.
    pub fn new(device: &'a Device) -> Result<Option<Self>> {
        device.stream().map(|stream| stream.check_tuning().map(|()| Probe { device, stream })).transpose()
    }

    /// Whether the GPU has the Grid tier.
    pub fn is_cooperative(self) -> bool {
        self.stream.limits().cooperative
    }

    /// The bytes of memory that no process holds.
    pub fn free_bytes(self) -> Result<usize> {
        self.stream.free_bytes()
    }

    /// Another stream of the same GPU. It is never destroyed.
    pub fn new_stream(self) -> Result<Device> {
        Ok(Device(Some(self.stream.sibling()?)))
    }

    /// A function that queues any number of the driver's own copies of `bytes` bytes.
    pub fn copies(self, bytes: usize) -> Result<impl FnMut(usize) -> Result<()> + 'a> {
        let (from, mut to) = (Vector::<u8>::zeros(self.device, [bytes])?, Vector::<u8>::zeros(self.device, [bytes])?);
        // SAFETY: both arrays are the closure's own, of this size and on this stream.
        Ok(move |count| unsafe {
            self.stream.copy_repeatedly(from.as_ptr() as u64, to.as_mut_ptr() as u64, bytes, count)
        })
    }

    /// A function that queues any number of empty kernels, with nothing of this crate's between the launches.
    pub fn empty_launches(self) -> Result<impl FnMut(usize) -> Result<()> + 'a> {
        self.stream.empty_launches()
    }

    /// Captures `calls` in a graph, and queues that graph `replays` times.
    ///
    /// # Safety
    ///
    /// The arrays that the calls use outlive this function, and nothing else uses them or the stream meanwhile.
    pub unsafe fn replay(self, calls: impl FnOnce() -> Result<()>, replays: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.stream.replay(calls, replays) }
    }

    /// Makes later launches on this GPU use the defaults and these settings, in place of any profile or override.
    pub fn retune(self, settings: &str) -> Result<()> {
        self.stream.retune(settings)
    }

    /// A function that stores settings as the profile for this model of GPU, and gives its path. Fails at once if
    /// that function would.
    pub fn profile_writer(self) -> Result<impl Fn(&str) -> Result<PathBuf>> {
        self.stream.profile_writer()
    }
}
