//! Device memory, allocated and freed in stream order.

use super::Stream;
use super::driver::{call, query};
use crate::error::{Error, Result, error};
use crate::lock::lock;
use crate::stats::count;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Blocks that were given up when they could not be freed: during a capture, on the wrong thread, or on a GPU
/// without pools, where freeing waits.
#[derive(Default)]
pub(super) struct Deferred {
    /// Addresses and sizes.
    blocks: Mutex<Vec<(u64, usize)>>,
    /// Spares the usual case the lock.
    any: AtomicBool,
}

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
            let mut blocks = lock(&self.deferred.blocks);
            if let Some(same_size) = blocks.iter().position(|&(_, size)| size == bytes) {
                return Ok(blocks.swap_remove(same_size).0);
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
        self.take_fault()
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
        lock(&self.context.orphans).append(&mut lock(&self.deferred.blocks));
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

    /// Frees a block once the work queued so far is done with it. Never waits.
    ///
    /// # Safety
    ///
    /// The block came from `allocate(bytes)` on this stream, and no later work uses it.
    pub(crate) unsafe fn free(&self, address: u64, bytes: usize) {
        let free_now = || {
            let _current = self.enter()?;
            // SAFETY: the caller's promise.
            unsafe { call!(cuMemFreeAsync(address, self.handle)) }
        };
        if bytes > 0 && (self.context.pool.is_none() || self.is_capturing() != Ok(false) || free_now().is_err()) {
            let mut blocks = lock(&self.deferred.blocks);
            blocks.push((address, bytes));
            self.deferred.any.store(true, Relaxed);
        }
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
        let mut blocks = lock(&self.deferred.blocks);
        let waits = self.context.pool.is_none() && !blocks.is_empty();
        if waits {
            self.synchronize()?;
        }
        while let Some(&(address, _)) = blocks.last() {
            // SAFETY: the block was given up, and the work that uses it has finished or comes first in the stream.
            unsafe { if waits { call!(cuMemFree_v2(address)) } else { call!(cuMemFreeAsync(address, self.handle)) } }?;
            blocks.pop();
        }
        self.deferred.any.store(false, Relaxed);
        Ok(waits)
    }
}
