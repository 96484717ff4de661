//! Host memory for arrays and scratch.
//!
//! Faulting in the pages of a fresh large block costs several times more than filling it, so large blocks are kept
//! for reuse, within a bound, and ask for huge pages.

use crate::error::{Error, Result, error};
use crate::lock::lock;
use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Mutex;

/// From this size blocks start on a cache line. Below it the allocator's faster, unaligned path matters more.
const ALIGNED_FROM: usize = 2 << 10;
const POOLED_FROM: usize = 256 << 10;
const POOL_BYTES: usize = 512 << 20;
const POOL_BLOCKS: usize = 32;

/// Free blocks, oldest first.
static POOL: Mutex<Vec<Allocation>> = Mutex::new(Vec::new());

/// Uninitialised memory, aligned to at least 16 bytes.
pub(crate) struct Block {
    ptr: NonNull<u8>,
    bytes: usize,
}

// SAFETY: a block owns its memory, and gives out only a raw pointer.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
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
    /// `ptr` came from `into_raw` on a block of this size, and is given back once.
    #[inline]
    pub(crate) unsafe fn from_raw(ptr: *mut u8, bytes: usize) -> Self {
        // SAFETY: no block is at null.
        Self { ptr: unsafe { NonNull::new_unchecked(ptr) }, bytes }
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        match self.bytes {
            0 => {}
            // SAFETY: `new` allocated it with this layout.
            1..POOLED_FROM => unsafe { alloc::dealloc(self.as_ptr(), small_layout(self.bytes)) },
            _ => keep_large(self),
        }
    }
}

thread_local! {
    /// The thread's last scratch block, if that was too small for the pool.
    static SPARE: Cell<Option<Block>> = const { Cell::new(None) };
}

/// Memory for the length of one call.
pub(crate) struct Scratch(Option<Block>);

impl Scratch {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let spare = SPARE.try_with(Cell::take).ok().flatten().filter(|block| block.bytes >= bytes);
        Ok(Scratch(Some(spare.map_or_else(|| Block::new(bytes), Ok)?)))
    }

    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.0.as_ref().map_or(std::ptr::null_mut(), Block::as_ptr)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A thread that is ending frees it instead.
        _ = SPARE.try_with(|spare| spare.set(self.0.take().filter(|block| block.bytes < POOLED_FROM)));
    }
}

/// Frees the pool's blocks and the calling thread's scratch.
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
    // SAFETY: the alignment is a power of two, and callers pass less than `POOLED_FROM`.
    unsafe { Layout::from_size_align_unchecked(bytes.next_multiple_of(16), align) }
}

/// Rounds up by at most an eighth, so that similar sizes can reuse each other's blocks.
fn large_layout(bytes: usize) -> Option<Layout> {
    let size = bytes.checked_next_multiple_of(1 << (bytes.ilog2() - 3))?;
    Layout::from_size_align(size, align_of::<Line>()).ok()
}

/// A large block that nobody is using.
struct Allocation {
    ptr: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its memory.
unsafe impl Send for Allocation {}

impl Drop for Allocation {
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
    ask_for_huge_pages(ptr, layout.size());
    Some(ptr)
}

fn keep_large(block: &Block) {
    let Some(layout) = large_layout(block.bytes) else { return };
    let allocation = Allocation { ptr: block.ptr, layout };
    if layout.size() <= POOL_BYTES {
        let mut pool = lock(&POOL);
        pool.push(allocation);
        while pool.len() > POOL_BLOCKS || pool.iter().map(|free| free.layout.size()).sum::<usize>() > POOL_BYTES {
            pool.remove(0);
        }
    }
}

#[cfg(target_os = "linux")]
fn ask_for_huge_pages(ptr: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = ptr.addr().get().wrapping_neg() % HUGE_PAGE;
    let whole_pages = bytes.saturating_sub(skipped) / HUGE_PAGE;
    if whole_pages > 0 {
        // SAFETY: the range is inside the block, and the advice changes no contents. A refusal costs only speed.
        unsafe { libc::madvise(ptr.as_ptr().add(skipped).cast(), whole_pages * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}
