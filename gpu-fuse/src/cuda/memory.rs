//! Device memory, allocated and freed in stream order.

use super::driver::{call, query};
use super::stream::{DeviceMemory, Stream};
use crate::error::{Error, Result, error};
use crate::lock::lock;
use crate::stats::count;
use std::sync::atomic::Ordering::Relaxed;

impl Stream {
    /// Uninitialised memory, aligned to 256 bytes. No bytes take no memory.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        self.forbid_capture("allocate memory")?;
        let _current = self.enter()?;
        let address = match self.try_allocate(bytes) {
            Err(Error::OutOfMemory { .. }) => self.give_memory_back().and_then(|()| self.try_allocate(bytes)),
            outcome => outcome,
        };
        let address = address.map_err(|failure| match failure {
            Error::OutOfMemory { .. } => error!(
                OutOfMemory,
                "{self} cannot allocate {bytes} bytes; drop arrays, or stop other programs that use the GPU"
            ),
            other => other,
        })?;
        count(&self.counters().allocations, 1);
        Ok(address)
    }

    fn try_allocate(&self, bytes: usize) -> Result<u64> {
        if self.context.pool.is_none() {
            let mut allocations = lock(&self.deferred.allocations);
            if let Some(same_size) = allocations.iter().position(|&(_, size)| size == bytes) {
                return Ok(allocations.swap_remove(same_size).0);
            }
        }
        self.free_deferred()?;
        // SAFETY: the stream and the pool are alive, and their context is current.
        unsafe {
            match self.context.pool {
                Some(pool) => query!(cuMemAllocFromPoolAsync(bytes, pool, self.handle)),
                None => query!(cuMemAlloc_v2(bytes)),
            }
        }
    }

    /// Empties the GPU's pool and its streams' scratch, and reports the calling thread's pending fault.
    pub(crate) fn trim(&self) -> Result<()> {
        self.forbid_capture("trim the memory")?;
        let _current = self.enter()?;
        self.give_memory_back()?;
        // SAFETY: that has waited for the stream.
        unsafe { self.take_fault() }
    }

    /// Returns to the driver whatever is being kept only for speed.
    #[cold]
    fn give_memory_back(&self) -> Result<()> {
        let others = self.others();
        let mut may_be_capturing = others.is_none();
        for other in others.iter().flatten() {
            if other.is_capturing() == Ok(false) {
                // Its own next call will meet any failure.
                let _ = other.empty();
            } else {
                may_be_capturing = true;
            }
        }
        // That waits for the whole context, which would invalidate a capture on any of its streams.
        if !may_be_capturing {
            self.adopt_orphans()?;
        }
        self.empty()?;
        // SAFETY: the pool is alive.
        self.context.pool.map_or(Ok(()), |pool| unsafe { call!(cuMemPoolTrimTo(pool, 0)) })
    }

    fn empty(&self) -> Result<()> {
        self.release_scratch();
        // The pool can give up only what the host has seen freed.
        self.free_deferred_and_wait()
    }

    /// For a stream that will launch nothing more.
    pub(super) fn orphan_deferred(&self) {
        lock(&self.context.orphans).append(&mut lock(&self.deferred.allocations));
    }

    fn adopt_orphans(&self) -> Result<()> {
        let mut orphans = lock(&self.context.orphans);
        if !orphans.is_empty() {
            count(&self.counters().syncs, 1);
            // SAFETY: the caller has made the context current. Their streams are gone, so this waits for all.
            unsafe { call!(cuCtxSynchronize()) }?;
            // SAFETY: no work uses them any more, so any stream may free them.
            orphans.drain(..).for_each(|(address, bytes)| unsafe { self.free(address, bytes) });
        }
        Ok(())
    }

    /// Frees an allocation once the work queued so far is done with it. Never waits.
    ///
    /// # Safety
    ///
    /// The allocation came from `allocate(bytes)` on this stream, and no later work uses it.
    pub(crate) unsafe fn free(&self, address: u64, bytes: usize) {
        let free_now = || {
            let _current = self.enter()?;
            // SAFETY: the caller's promise.
            unsafe { call!(cuMemFreeAsync(address, self.handle)) }
        };
        if bytes > 0 && (self.context.pool.is_none() || self.is_capturing() != Ok(false) || free_now().is_err()) {
            let mut allocations = lock(&self.deferred.allocations);
            allocations.push((address, bytes));
            self.deferred.any.store(true, Relaxed);
        }
    }

    /// Waits for the stream, and reports the calling thread's pending fault.
    pub(crate) fn wait(&self) -> Result<()> {
        self.forbid_capture("wait for the device")?;
        self.free_deferred_and_wait()?;
        // SAFETY: that has waited for the stream.
        unsafe { self.take_fault() }
    }

    /// Waits just once. Call it only outside a capture.
    pub(super) fn free_deferred_and_wait(&self) -> Result<()> {
        if self.free_deferred()? { Ok(()) } else { self.synchronize() }
    }

    /// Returns whether it had to wait for the stream. Call it only outside a capture.
    pub(super) fn free_deferred(&self) -> Result<bool> {
        if !self.deferred.any.load(Relaxed) {
            return Ok(false);
        }
        let _current = self.enter()?;
        let mut allocations = lock(&self.deferred.allocations);
        let waits = self.context.pool.is_none() && !allocations.is_empty();
        if waits {
            self.synchronize()?;
        }
        while let Some(&(address, _)) = allocations.last() {
            // SAFETY: the allocation was given up, and the work that uses it has finished or comes first in the stream.
            unsafe { if waits { call!(cuMemFree_v2(address)) } else { call!(cuMemFreeAsync(address, self.handle)) } }?;
            allocations.pop();
        }
        self.deferred.any.store(false, Relaxed);
        Ok(waits)
    }

    /// Frees the scratch, unless a launch is about to use it or a graph holds it.
    pub(super) fn release_scratch(&self) {
        if let Ok(mut space) = self.scratch.try_lock()
            && !space.memory.captured
        {
            // SAFETY: it is the scratch, which is locked.
            unsafe { self.release(&mut space.memory) };
        }
    }

    /// For a stream that will launch nothing more.
    pub(super) fn release_barrier(&self) {
        // SAFETY: it is a part of the scratch, which is locked.
        unsafe { self.release(&mut lock(&self.scratch).barrier) };
    }

    /// Frees `memory`, unless a graph holds it, and leaves it empty.
    ///
    /// # Safety
    ///
    /// It is a part of this stream's scratch, and the caller holds that lock.
    pub(super) unsafe fn release(&self, memory: &mut DeviceMemory) {
        let DeviceMemory { address, bytes, captured } = std::mem::take(memory);
        if !captured {
            // SAFETY: it was allocated on this stream, and later launches no longer find it.
            unsafe { self.free(address, bytes) };
        }
    }
}
