//! Hints to the caches, for arrays too large for them.
//!
//! Loads are prefetched, so that memory works while a block computes. Stores are *non-temporal*: they go straight to
//! memory, whereas an ordinary store first reads its cache line, only to overwrite it.

use crate::simd::versioned;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// Sweeps of this many elements may fetch ahead, by this many bytes.
pub(super) const PREFETCHED: usize = 1 << 21;
pub(super) const AHEAD: usize = 4096;
/// The most lanes in a block that prefetches. A larger one would ask for more lines at once than a processor queues.
pub(super) const PREFETCHED_LANES: usize = 256;
/// A sweep that stores this much to one array does so with non-temporal stores.
pub(super) const NONTEMPORAL_BYTES: usize = 24 << 20;
/// The bytes of a cache line.
pub(super) const LINE: usize = 64;

/// Starts to load `bytes` bytes into the cache. They need not exist.
#[inline]
pub(super) fn prefetch(first: *const u8, bytes: usize) {
    // Unoptimised code is slower than memory.
    if cfg!(unoptimised) {
        return;
    }
    for _line in (0..bytes).step_by(LINE).map(|offset| first.wrapping_add(offset)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has SSE, and a hint cannot fault.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(_line.cast())
        }
    }
}

/// Copies `bytes` bytes with non-temporal stores.
///
/// # Safety
///
/// As for `copy_nonoverlapping`; and nothing reads `to` until this thread has called [`fence`].
#[inline]
pub(super) unsafe fn copy_nontemporal(from: *const u8, to: *mut u8, bytes: usize) {
    // Only whole cache lines are worth it.
    let head = (to.addr().wrapping_neg() % LINE).min(bytes);
    let tail = head + (bytes - head) / LINE * LINE;
    // SAFETY: the three parts lie within the caller's ranges, and the middle one is whole lines of `to`.
    unsafe {
        if head > 0 {
            to.copy_from_nonoverlapping(from, head);
        }
        copy_lines(from.add(head), to.add(head), (tail - head) / LINE);
        if bytes > tail {
            to.add(tail).copy_from_nonoverlapping(from.add(tail), bytes - tail);
        }
    }
}

versioned!(
    /// # Safety
    ///
    /// As for [`copy_nontemporal`], with so many whole `lines`. `to` is aligned to a line.
    unsafe fn copy_lines(from: *const u8, to: *mut u8, lines: usize) = |isa| for line in 0..lines {
        // SAFETY: this line is within the caller's ranges and aligned, and the CPU has `isa`, as that version is
        // running.
        unsafe {
            let (from, to) = (from.add(line * LINE), to.add(line * LINE));
            match isa {
                #[cfg(target_arch = "x86_64")]
                Isa::Avx512 => _mm512_stream_si512(to.cast(), _mm512_loadu_si512(from.cast())),
                #[cfg(target_arch = "x86_64")]
                Isa::Avx2 => {
                    _mm256_stream_si256(to.cast(), _mm256_loadu_si256(from.cast()));
                    _mm256_stream_si256(to.add(32).cast(), _mm256_loadu_si256(from.add(32).cast()));
                }
                _ => to.copy_from_nonoverlapping(from, LINE),
            }
        }
    }
);

/// Orders this thread's non-temporal stores before whatever it does next.
#[inline(always)]
pub(super) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE.
    unsafe {
        _mm_sfence()
    }
}
