//! A plain loop's *groups*: a few neighbours in a row, which are all loaded before any is stored.
//!
//! The optimiser turns that into vectors with no check for overlap, and so with no set-up.
//! `cursor.rs` has the promises that the `unsafe` methods ask.
#![allow(clippy::missing_safety_doc)]

use super::cursor::Cursor;
use super::sweep::{Accumulators, Span};
use crate::element::Stored;
use crate::lanes::count_up;
use crate::reduce::Monoid;
use crate::simd::Isa;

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

    #[inline(always)]
    pub fn next_group(self, stride: usize) -> Self {
        self.moved(GROUP.wrapping_mul(stride))
    }
}

/// Counts a group as taken. As with `Pieces::step`, the optimiser must not vectorise the loop again.
#[inline(always)]
pub fn count_down(groups: &mut usize) {
    *groups -= 1;
    std::hint::black_box(());
}

/// Combines the partial results that a loop has kept for each place in a group.
#[inline(always)]
pub fn join_group<M: Monoid>([a, b, c, d]: [M::Value; GROUP]) -> M::Value {
    M::combine(M::combine(a, c), M::combine(b, d))
}

impl Span<'_> {
    /// As [`Span::sweep_plainly`], for groups in several rows. Those repay a call, and so can have wider vectors.
    #[inline(always)]
    pub fn sweep_widely<A: Accumulators, F>(self, words: &[u64], body: F) -> A
    where
        F: Fn(&Span, &[u64], &mut A) + Copy + Sync,
    {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,f16c")]
        fn avx2<A>(span: &Span, words: &[u64], sums: &mut A, body: impl Fn(&Span, &[u64], &mut A)) {
            body(span, words, sums)
        }
        #[inline(never)]
        fn baseline<A>(span: &Span, words: &[u64], sums: &mut A, body: impl Fn(&Span, &[u64], &mut A)) {
            body(span, words, sums)
        }
        self.sweep(true, &|span, sums| match Isa::current() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: these features were detected.
            Isa::Avx2 | Isa::Avx512 => unsafe { avx2(span, words, sums, body) },
            _ => baseline(span, words, sums, body),
        })
    }
}
