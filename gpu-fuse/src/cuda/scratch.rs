//! The memory that a stream's kernels use for their barriers, partial results and intermediates.
//!
//! Kernels on one stream never overlap, so they can all use the same block.

use super::Stream;
use crate::error::Result;
use crate::lock::lock;
use std::sync::MutexGuard;

const BARRIER_BYTES: usize = 64;
const SMALLEST: usize = 64 << 10;
/// Up to this size the scratch doubles as it grows; beyond it, the waste would matter.
const DOUBLES_UP_TO: usize = 64 << 20;

#[derive(Default)]
pub(super) struct ScratchSpace {
    barrier: Region,
    memory: Region,
}

#[derive(Default)]
struct Region {
    address: u64,
    bytes: usize,
    /// A graph holds the address, and nothing tells when a graph is destroyed, so it is never freed.
    captured: bool,
}

/// The scratch of one launch. Hold it until the launch is queued.
pub(crate) struct Scratch<'a> {
    /// 64 bytes that were zero when the stream was set up.
    pub(crate) barrier: u64,
    /// Uninitialised, and aligned to 256 bytes.
    pub(crate) memory: u64,
    _guard: MutexGuard<'a, ScratchSpace>,
}

impl Stream {
    /// The scratch, grown to at least `bytes`.
    pub(crate) fn scratch(&self, bytes: usize) -> Result<Scratch<'_>> {
        let mut space = lock(&self.scratch);
        if bytes > space.memory.bytes {
            self.forbid_capture("grow the scratch memory")?;
            self.release(&mut space.memory);
            let bytes = if bytes <= DOUBLES_UP_TO { bytes.next_power_of_two().max(SMALLEST) } else { bytes };
            space.memory = Region { address: self.allocate(bytes)?, bytes, captured: false };
        } else if !space.memory.captured && self.is_capturing()? {
            (space.barrier.captured, space.memory.captured) = (true, true);
        }
        Ok(Scratch { barrier: space.barrier.address, memory: space.memory.address, _guard: space })
    }

    pub(super) fn create_barrier(&self) -> Result<()> {
        let address = self.allocate(BARRIER_BYTES)?;
        lock(&self.scratch).barrier = Region { address, bytes: BARRIER_BYTES, captured: false };
        // SAFETY: it was just allocated.
        unsafe { self.zero(address, BARRIER_BYTES) }
    }

    /// Frees the scratch, unless a launch is about to use it or a graph holds it.
    pub(super) fn release_scratch(&self) {
        if let Ok(mut space) = self.scratch.try_lock()
            && !space.memory.captured
        {
            self.release(&mut space.memory);
        }
    }

    /// For a stream that will launch nothing more.
    pub(super) fn release_barrier(&self) {
        self.release(&mut lock(&self.scratch).barrier);
    }

    fn release(&self, region: &mut Region) {
        let Region { address, bytes, captured } = std::mem::take(region);
        if !captured {
            // SAFETY: it was allocated on this stream, and later launches no longer find it.
            unsafe { self.free(address, bytes) };
        }
    }
}
