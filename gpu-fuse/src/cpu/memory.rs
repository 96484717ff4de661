//! Host memory for arrays and scratch.
//!
//! Faulting in the pages of a fresh large allocation costs several times more than filling it, so large allocations are
//! kept for reuse, within a bound, and ask for huge pages.

use crate::error::{Error, Result, error};
use crate::lock::lock;
use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Mutex;

/// From this size allocations start on a cache line. Below it the allocator's faster, unaligned path matters more.
const ALIGNED_FROM: usize = 2 << 10;
const POOLED_FROM: usize = 256 << 10;
const POOL_BYTES: usize = 512 << 20;
const POOL_ENTRIES: usize = 32;

/// Free allocations, oldest first.
static POOL: Mutex<Vec<Pooled>> = Mutex::new(Vec::new());

/// Uninitialised memory, aligned to at least 16 bytes.
pub(crate) struct Allocation {
    ptr: NonNull<u8>,
    bytes: usize,
}

// SAFETY: an allocation owns its memory, and gives out only a raw pointer.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    #[inline]
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let ptr = match bytes {
            0 => Some(NonNull::<Line>::dangling().cast()),
            // SAFETY: the size is not zero.
            1..POOLED_FROM => NonNull::new(unsafe { alloc::alloc(small_layout(bytes)) }),
            _ => take_large(bytes),
        };
        ptr.map(|ptr| Self { ptr, bytes }).ok_or_else(|| out_of_memory(bytes))
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.ptr.as_ptr()
    }

    #[inline]
    pub(crate) fn into_raw(self) -> *mut u8 {
        std::mem::ManuallyDrop::new(self).as_ptr()
    }

    /// # Safety
    ///
    /// `ptr` came from `into_raw` on an allocation of this size, and is given back once.
    #[inline]
    pub(crate) unsafe fn from_raw(ptr: *mut u8, bytes: usize) -> Self {
        // SAFETY: no allocation is at null.
        Self { ptr: unsafe { NonNull::new_unchecked(ptr) }, bytes }
    }
}

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        match self.bytes {
            0 => {}
            // SAFETY: `new` allocated it with this layout.
            1..POOLED_FROM => unsafe { alloc::dealloc(self.as_ptr(), small_layout(self.bytes)) },
            // SAFETY: `take_large` gave it for this size, and it is not used again.
            _ => unsafe { keep_large(self.ptr, self.bytes) },
        }
    }
}

thread_local! {
    /// The thread's last scratch allocation, if that was too small for the pool.
    static SPARE: Cell<Option<Allocation>> = const { Cell::new(None) };
}

/// Memory for the length of one call.
pub(crate) struct HostScratch(Option<Allocation>);

impl HostScratch {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let spare = SPARE.try_with(Cell::take).ok().flatten().filter(|allocation| allocation.bytes >= bytes);
        Ok(HostScratch(Some(spare.map_or_else(|| Allocation::new(bytes), Ok)?)))
    }

    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.0.as_ref().map_or(std::ptr::null_mut(), Allocation::as_ptr)
    }
}

impl Drop for HostScratch {
    fn drop(&mut self) {
        // A thread that is ending frees it instead.
        _ = SPARE.try_with(|spare| spare.set(self.0.take().filter(|allocation| allocation.bytes < POOLED_FROM)));
    }
}

/// Frees the pool's allocations and the calling thread's scratch.
pub(crate) fn trim() {
    _ = SPARE.try_with(Cell::take);
    lock(&POOL).clear();
}

#[cold]
pub(crate) fn out_of_memory(bytes: usize) -> Error {
    error!(OutOfMemory, "the host cannot allocate {bytes} bytes; drop arrays or use smaller ones")
}

#[repr(align(64))]
struct Line;

#[inline]
fn small_layout(bytes: usize) -> Layout {
    let align = if bytes < ALIGNED_FROM { 16 } else { align_of::<Line>() };
    Layout::from_size_align(bytes.next_multiple_of(16), align).expect("the size is small")
}

/// Rounds up by at most an eighth, so that similar sizes can reuse each other's allocations.
fn large_layout(bytes: usize) -> Option<Layout> {
    let size = bytes.checked_next_multiple_of(1 << (bytes.ilog2() - 3))?;
    Layout::from_size_align(size, align_of::<Line>()).ok()
}

/// A large allocation that nobody is using.
struct Pooled {
    ptr: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its memory.
unsafe impl Send for Pooled {}

impl Drop for Pooled {
    fn drop(&mut self) {
        // SAFETY: `take_large` allocated it with this layout.
        unsafe { alloc::dealloc(self.ptr.as_ptr(), self.layout) }
    }
}

fn take_large(bytes: usize) -> Option<NonNull<u8>> {
    let layout = large_layout(bytes)?;
    let mut pool = lock(&POOL);
    if let Some(newest) = pool.iter().rposition(|free| free.layout == layout) {
        return Some(std::mem::ManuallyDrop::new(pool.remove(newest)).ptr);
    }
    drop(pool);
    // SAFETY: the size is not zero.
    let allocate = || NonNull::new(unsafe { alloc::alloc(layout) });
    let ptr = allocate().or_else(|| {
        lock(&POOL).clear();
        allocate()
    })?;
    #[cfg(target_os = "linux")]
    // SAFETY: that much was just allocated there.
    unsafe {
        ask_for_huge_pages(ptr, layout.size())
    };
    Some(ptr)
}

/// Puts memory in the pool, or frees it.
///
/// # Safety
///
/// `ptr` came from `take_large(bytes)`, and the caller gives it up.
unsafe fn keep_large(ptr: NonNull<u8>, bytes: usize) {
    let Some(layout) = large_layout(bytes) else { return };
    let pooled = Pooled { ptr, layout };
    if layout.size() <= POOL_BYTES {
        let mut pool = lock(&POOL);
        pool.push(pooled);
        while pool.len() > POOL_ENTRIES || pool.iter().map(|free| free.layout.size()).sum::<usize>() > POOL_BYTES {
            pool.remove(0);
        }
    }
}

/// # Safety
///
/// `ptr` is an allocation of so many `bytes`.
#[cfg(target_os = "linux")]
unsafe fn ask_for_huge_pages(ptr: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = ptr.addr().get().wrapping_neg() % HUGE_PAGE;
    let whole_pages = bytes.saturating_sub(skipped) / HUGE_PAGE;
    if whole_pages > 0 {
        // SAFETY: the range is inside the allocation, and the advice changes no contents. A refusal costs only speed.
        unsafe { libc::madvise(ptr.as_ptr().add(skipped).cast(), whole_pages * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}
