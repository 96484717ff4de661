//! Moves bytes between the host and a GPU, with no kernel.

use super::bindings::{self, SUCCESS};
use super::driver::call;
use super::pinned::Mailbox;
use super::stream::Stream;
use crate::error::Result;
use crate::stats::count;

impl Stream {
    /// # Safety
    ///
    /// `address` is `bytes` bytes of device memory that the caller may write.
    pub(crate) unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let _current = self.enter()?;
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemsetD8Async(address, 0, bytes, self.handle)) }
    }

    /// Queues a copy of `data`, which may change as soon as this returns. Waits if it cannot be staged.
    ///
    /// # Safety
    ///
    /// `address` is device memory of the same size that the caller may write.
    pub(crate) unsafe fn upload<T: Copy>(&self, address: u64, data: &[T]) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        self.forbid_capture("copy from the host")?;
        let _current = self.enter()?;
        let (source, bytes) = (data.as_ptr().cast::<u8>(), size_of_val(data));
        // SAFETY: the caller vouches for the target.
        unsafe { self.stage(address, data) }.unwrap_or_else(|| {
            // SAFETY: the same. The driver may read the source only when the copy's turn comes, so this waits.
            unsafe { call!(cuMemcpyHtoDAsync_v2(address, source.cast(), bytes, self.handle)) }?;
            self.synchronize()
        })?;
        count(&self.counters().bytes_to_device, bytes);
        Ok(())
    }

    /// Copies runs of device memory, each an address and a size, end to end into `target`. Waits once, and leaves
    /// any fault pending.
    ///
    /// # Safety
    ///
    /// Every run is readable, and `target` has room for them all.
    pub(crate) unsafe fn download(&self, runs: &[(u64, usize)], target: *mut u8) -> Result<()> {
        self.forbid_capture("copy to the host")?;
        let _current = self.enter()?;
        let total: usize = runs.iter().map(|&(_, bytes)| bytes).sum();
        // A copy into pinned memory does not block, so any number of small ones cost a single wait.
        let staged = total <= Mailbox::RESULT_BYTES;
        let landing = if staged { self.mailbox()?.results().cast() } else { target };
        let mut next = landing;
        let queued = runs.iter().filter(|&&(_, bytes)| bytes > 0).try_for_each(|&(address, bytes)| {
            let to = next;
            next = next.wrapping_add(bytes);
            // SAFETY: the caller vouches for the run, and `landing` has room for `total` bytes.
            unsafe { call!(cuMemcpyDtoHAsync_v2(to.cast(), address, bytes, self.handle)) }
        });
        // A copy into ordinary memory has usually waited already, but the driver does not promise it.
        // SAFETY: the stream is alive and its context is current.
        if !staged && unsafe { bindings::cuStreamQuery(self.handle) } == SUCCESS {
            count(&self.counters().syncs, 1);
        } else {
            self.synchronize()?;
        }
        queued?;
        if staged {
            // SAFETY: the copies have landed, and only this thread uses its mailbox.
            unsafe { target.copy_from_nonoverlapping(landing, total) };
        }
        count(&self.counters().bytes_to_host, total);
        Ok(())
    }
}
