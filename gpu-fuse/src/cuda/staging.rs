//! Pinned host memory in which small uploads wait for their turn, so that the host need not.
//!
//! A stream fills one buffer at a time. A full buffer becomes a spare, which any stream may take once the copies out of
//! it are done.

use super::bindings::{self, SUCCESS};
use super::driver::call;
use super::pinned::StagingBuffer;
use super::stream::Stream;
use crate::error::Result;
use crate::lock::lock;

/// For a larger upload, a wait costs little beside the copy.
const LARGEST_UPLOAD: usize = 64 << 10;
/// With this many still being read, the host is far enough ahead of the GPU to wait for it.
const MOST_SPARES: usize = 16;

impl Stream {
    /// Copies `data` to pinned memory, and queues a copy from there to `target`. Gives `None`, having done nothing, if
    /// there is no room. The context is current, and the stream is not being captured.
    ///
    /// # Safety
    ///
    /// `target` is device memory of the same size as `data`, which the caller may write.
    pub(super) unsafe fn stage<T: Copy>(&self, target: u64, data: &[T]) -> Option<Result<()>> {
        let bytes = size_of_val(data);
        if bytes > LARGEST_UPLOAD {
            return None;
        }
        let mut current = lock(&self.staging);
        if current.as_ref().is_none_or(|buffer| !buffer.has_room(bytes)) {
            *current = self.exchange(current.take());
        }
        let buffer = current.as_mut()?;
        let staged = buffer.push(data);
        // SAFETY: the caller vouches for the target, and the source stays as it is until the event below.
        let queued = unsafe { call!(cuMemcpyHtoDAsync_v2(target, staged.cast(), bytes, self.handle)) };
        // SAFETY: the event and the stream are alive, and their context is current.
        let record = || unsafe { call!(cuEventRecord(buffer.read_event(), self.handle)) };
        // An event that misses the copy is harmless once the copy is done.
        Some(queued.and_then(|()| record().or_else(|_| self.synchronize())))
    }

    /// Makes a spare of `full`, and gives an empty buffer if one can be had without a wait.
    fn exchange(&self, full: Option<StagingBuffer>) -> Option<StagingBuffer> {
        let mut spares = lock(&self.context.spare_staging);
        spares.extend(full);
        // SAFETY: a buffer owns its event.
        match spares.iter().position(|buffer| unsafe { bindings::cuEventQuery(buffer.read_event()) } == SUCCESS) {
            // SAFETY: its event has happened, and that follows the last copy out of it.
            Some(idle) => Some(unsafe { spares.remove(idle).emptied() }),
            None if spares.len() < MOST_SPARES => StagingBuffer::allocate().ok(),
            None => None,
        }
    }

    /// For a stream that will upload nothing more.
    pub(super) fn release_staging(&self) {
        let last = lock(&self.staging).take();
        lock(&self.context.spare_staging).extend(last);
    }
}
