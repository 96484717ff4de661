//! Pinned host memory in which small uploads wait for their turn, so that the host need not.
//!
//! A stream fills one chunk at a time. A full chunk becomes a spare, which any stream may take once the copies out of
//! it are done.

use super::Stream;
use super::bindings::{self, SUCCESS};
use super::driver::{call, query};
use crate::error::Result;
use crate::lock::lock;
use cudarc::driver::sys;

/// For a larger upload, a wait costs little beside the copy.
const LARGEST_UPLOAD: usize = 64 << 10;
const CHUNK_BYTES: usize = 256 << 10;
/// With this many still being read, the host is far enough ahead of the GPU to wait for it.
const MOST_SPARES: usize = 16;
const ALIGNMENT: usize = 16;

/// [`CHUNK_BYTES`] bytes that are never freed.
pub(super) struct Chunk {
    memory: *mut u8,
    used: usize,
    /// Follows the last copy out of it.
    read: sys::CUevent,
}

impl Stream {
    /// Copies `data` to pinned memory, and has `queue` put a copy from there on this stream. Gives `None`, having done
    /// nothing, if there is no room. The context is current, and the stream is not being captured.
    pub(super) fn stage<T: Copy>(&self, data: &[T], queue: impl FnOnce(*const u8) -> Result<()>) -> Option<Result<()>> {
        let bytes = size_of_val(data);
        if bytes > LARGEST_UPLOAD {
            return None;
        }
        let mut current = lock(&self.chunk);
        if current.as_ref().is_none_or(|chunk| chunk.used + bytes > CHUNK_BYTES) {
            *current = self.exchange(current.take());
        }
        let chunk = current.as_mut()?;
        let staged = chunk.memory.wrapping_add(chunk.used);
        // SAFETY: the chunk has room there, and no queued copy reads beyond what is used.
        unsafe { staged.copy_from_nonoverlapping(data.as_ptr().cast(), bytes) };
        chunk.used += bytes.next_multiple_of(ALIGNMENT);
        // SAFETY: the event and the stream are alive, and their context is current.
        let record = || unsafe { call!(cuEventRecord(chunk.read, self.handle)) };
        // An event that misses the copy is harmless once the copy is done.
        Some(queue(staged).and_then(|()| record().or_else(|_| self.synchronize())))
    }

    /// Makes a spare of `full`, and gives an empty chunk if one can be had without a wait.
    fn exchange(&self, full: Option<Chunk>) -> Option<Chunk> {
        let mut spares = lock(&self.context.spare_chunks);
        spares.extend(full);
        // SAFETY: a chunk owns its event.
        match spares.iter().position(|chunk| unsafe { bindings::cuEventQuery(chunk.read) } == SUCCESS) {
            Some(idle) => Some(Chunk { used: 0, ..spares.remove(idle) }),
            None if spares.len() < MOST_SPARES => allocate().ok(),
            None => None,
        }
    }

    /// For a stream that will upload nothing more.
    pub(super) fn release_chunk(&self) {
        let last = lock(&self.chunk).take();
        lock(&self.context.spare_chunks).extend(last);
    }
}

fn allocate() -> Result<Chunk> {
    // SAFETY: a context is current, and the event is destroyed only if it is not returned.
    unsafe {
        let read = query!(cuEventCreate(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
        let memory = query!(cuMemHostAlloc(CHUNK_BYTES, 0)).inspect_err(|_| drop(call!(cuEventDestroy_v2(read))))?;
        Ok(Chunk { memory: memory.cast(), used: 0, read })
    }
}
