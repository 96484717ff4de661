//! Stores that go past the caches. An ordinary store first reads its cache line from memory, which for a result too
//! large to stay cached is wasted.

/// Results of this size are streamed.
pub(super) const STREAMED_BYTES: usize = 24 << 20;

/// Copies `bytes` bytes.
///
/// # Safety
///
/// As for `copy_nonoverlapping`; and nothing reads `to` until this thread has called [`fence`].
pub(super) unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the three parts lie within the caller's ranges, and the middle one is aligned.
    unsafe {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
        // Only whole cache lines are worth it.
        let head = (to.addr().wrapping_neg() % 64).min(bytes);
        let tail = head + (bytes - head) / 64 * 64;
        to.copy_from_nonoverlapping(from, head);
        for offset in (head..tail).step_by(16) {
            _mm_stream_si128(to.add(offset).cast(), _mm_loadu_si128(from.add(offset).cast()));
        }
        to.add(tail).copy_from_nonoverlapping(from.add(tail), bytes - tail);
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the caller's promise.
    unsafe {
        to.copy_from_nonoverlapping(from, bytes)
    }
}

/// Orders this thread's streamed stores before whatever it does next.
#[inline(always)]
pub(super) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    }
}
