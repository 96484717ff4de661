//! Saves a costly value, such as a softmax's exponential, from one pass over a row for the next.

use super::blocks::Block;
use crate::lanes::filled;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;

/// A costly value along one row, kept from one pass over the row for the next.
#[repr(align(64))]
pub struct Reused<T>(UnsafeCell<MaybeUninit<[T; LONGEST_REUSED]>>);

/// A longer row would not stay in the cache, and is computed again.
const LONGEST_REUSED: usize = 8192;

// SAFETY: the threads that share a pass take different lanes.
unsafe impl<T: Send> Sync for Reused<T> {}

impl<T> Reused<T> {
    #[allow(clippy::declare_interior_mutable_const)] // Each use is meant to be a new one.
    pub const UNINIT: Self = Reused(UnsafeCell::new(MaybeUninit::uninit()));

    /// The lanes of `at`, for which `compute` is called unless they were kept.
    ///
    /// # Safety
    ///
    /// `compute` writes every lane. If `is_known`, an earlier pass has asked for the whole row.
    #[inline(always)]
    pub unsafe fn lanes<'a>(
        &'a self,
        at: &Block,
        is_known: bool,
        buffer: &'a mut [MaybeUninit<T>],
        compute: impl FnOnce(&mut [MaybeUninit<T>]),
    ) -> &'a [T] {
        let fits = matches!(*at.extents, [len] if len <= LONGEST_REUSED as u64);
        // SAFETY: if the row fits, the block lies within it, and only this thread has that block. Its lanes are written
        // by `compute`, now or in the earlier pass.
        unsafe {
            let lanes = if fits {
                std::slice::from_raw_parts_mut(self.0.get().cast::<MaybeUninit<T>>().add(at.index[0]), at.len)
            } else {
                buffer
            };
            if !(fits && is_known) {
                compute(lanes);
            }
            filled(lanes)
        }
    }
}
