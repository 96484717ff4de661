//! The memory that a stream's kernels use for their barriers, partial results and intermediates.
//!
//! Kernels on one stream never overlap, so they can all use the same allocation.

use super::stream::{DeviceMemory, ScratchSpace, Stream};
use crate::error::Result;
use crate::lock::lock;
use std::sync::MutexGuard;

const BARRIER_BYTES: usize = 64;
const SMALLEST: usize = 64 << 10;
/// Up to this size the scratch doubles as it grows; beyond it, the waste would matter.
const DOUBLES_UP_TO: usize = 64 << 20;

/// The scratch of one launch. Hold it until the launch is queued.
pub(crate) struct ScratchGuard<'a> {
    /// 64 bytes that were zero when the stream was set up.
    pub(crate) barrier: u64,
    /// Uninitialised, and aligned to 256 bytes.
    pub(crate) memory: u64,
    _guard: MutexGuard<'a, ScratchSpace>,
}

impl Stream {
    /// The scratch, grown to at least `bytes`.
    pub(crate) fn scratch(&self, bytes: usize) -> Result<ScratchGuard<'_>> {
        let mut space = lock(&self.scratch);
        if bytes > space.memory.bytes {
            self.forbid_capture("grow the scratch memory")?;
            // SAFETY: it is the scratch, which is locked.
            unsafe { self.release(&mut space.memory) };
            let bytes = if bytes <= DOUBLES_UP_TO { bytes.next_power_of_two().max(SMALLEST) } else { bytes };
            space.memory = DeviceMemory { address: self.allocate(bytes)?, bytes, captured: false };
        } else if !space.memory.captured && self.is_capturing()? {
            (space.barrier.captured, space.memory.captured) = (true, true);
        }
        Ok(ScratchGuard { barrier: space.barrier.address, memory: space.memory.address, _guard: space })
    }

    pub(super) fn create_barrier(&self) -> Result<()> {
        let address = self.allocate(BARRIER_BYTES)?;
        lock(&self.scratch).barrier = DeviceMemory { address, bytes: BARRIER_BYTES, captured: false };
        // SAFETY: it was just allocated.
        unsafe { self.zero(address, BARRIER_BYTES) }
    }
}
