//! A plain loop's *groups*: a few neighbours in a row, which are all loaded before any is stored.
//!
//! The optimiser turns that into the baseline's vectors with no check for overlap, and so with no set-up.
//! `cursor.rs` has the promises that the `unsafe` methods ask.
#![allow(clippy::missing_safety_doc)]

use super::cursor::Cursor;
use crate::element::Stored;
use crate::lanes::count_up;
use crate::reduce::Monoid;

/// The elements of a group.
pub const GROUP: usize = 4;

impl<T: Stored> Cursor<'_, T> {
    /// The group that begins at this element, whose elements are `stride` apart.
    #[inline(always)]
    pub unsafe fn get_group(self, stride: usize) -> [T::Compute; GROUP] {
        let mut group = [Default::default(); GROUP];
        // SAFETY: by the elements promise, they may be read.
        count_up!(k < GROUP => group[k] = unsafe { self.moved(k.wrapping_mul(stride)).get(true) });
        group
    }

    #[inline(always)]
    pub unsafe fn put_group(self, stride: usize, group: [T::Compute; GROUP]) {
        // SAFETY: by the elements promise, they may be written.
        count_up!(k < GROUP => unsafe { self.moved(k.wrapping_mul(stride)).put(group[k]) });
    }
}

/// Combines the partial results that a loop has kept for each place in a group.
#[inline(always)]
pub fn join_group<M: Monoid>([a, b, c, d]: [M::Value; GROUP]) -> M::Value {
    M::combine(M::combine(a, c), M::combine(b, d))
}
