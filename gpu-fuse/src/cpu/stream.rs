//! Arrays too large for the caches. Their loads are asked for early, so that memory works while a block computes.
//! Their stores go past the caches, as an ordinary store first reads its line from memory for nothing.

use super::simd::versioned;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// Sweeps of this many elements may fetch ahead, by this many bytes.
pub(super) const PREFETCHED: usize = 1 << 21;
pub(super) const AHEAD: usize = 4096;
/// A processor drops hints that come in greater bursts than those of such a block.
pub(super) const PREFETCHED_LANES: usize = 256;
/// Results of this size are streamed.
pub(super) const STREAMED_BYTES: usize = 24 << 20;
pub(super) const LINE: usize = 64;

/// Starts to load `bytes` bytes into the cache. They need not exist.
#[inline]
pub(super) fn prefetch(first: *const u8, bytes: usize) {
    for _line in (0..bytes).step_by(LINE).map(|offset| first.wrapping_add(offset)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has SSE, and a hint cannot fault.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(_line.cast())
        }
    }
}

/// Copies `bytes` bytes.
///
/// # Safety
///
/// As for `copy_nonoverlapping`; and nothing reads `to` until this thread has called [`fence`].
#[inline]
pub(super) unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    // Only whole cache lines are worth it.
    let head = (to.addr().wrapping_neg() % LINE).min(bytes);
    let tail = head + (bytes - head) / LINE * LINE;
    // SAFETY: the three parts lie within the caller's ranges.
    unsafe {
        if head > 0 {
            to.copy_from_nonoverlapping(from, head);
        }
        stream_lines(from.add(head), to.add(head), (tail - head) / LINE);
        if bytes > tail {
            to.add(tail).copy_from_nonoverlapping(from.add(tail), bytes - tail);
        }
    }
}

versioned!(fn stream_lines(from: *const u8, to: *mut u8, lines: usize) = |isa| for line in 0..lines {
    // SAFETY: only `stream` calls this, with whole lines of `to`, and `isa` is the version that runs.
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
});

/// Orders this thread's streamed stores before whatever it does next.
#[inline(always)]
pub(super) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE.
    unsafe {
        _mm_sfence()
    }
}
