//! The loops of a *tile*: some terms of a reduction for each lane of a block, combined in registers.
//!
//! The loop over the lanes is innermost, so that it vectorises, and a few terms are unrolled within it. So a term that
//! is the same for all lanes stays in a register, and each partial result goes to memory once for those few terms.

use super::blocks::STRETCHES;
use crate::lanes::bounded;
use crate::reduce::Monoid;
use std::mem::MaybeUninit;

/// The most additions that a tile makes to a partial result in memory. That bounds its rounding error.
pub const STEPS: usize = 16;

/// The reducers of a tile: one, or a balanced tree of pairs.
pub trait Monoids {
    type Values: Copy;
    /// Where each lane's partial results are.
    type Lanes: Copy;

    fn identity() -> Self::Values;
    fn combine(a: Self::Values, b: Self::Values) -> Self::Values;
    /// # Safety
    ///
    /// Lane `k` has been written.
    unsafe fn read(lanes: Self::Lanes, k: usize) -> Self::Values;
    /// # Safety
    ///
    /// There is a lane `k`.
    unsafe fn write(lanes: Self::Lanes, k: usize, values: Self::Values);
}

impl<M: Monoid> Monoids for M {
    type Values = M::Value;
    type Lanes = *mut [MaybeUninit<M::Value>];

    #[inline(always)]
    fn identity() -> M::Value {
        <M as Monoid>::identity()
    }

    #[inline(always)]
    fn combine(a: M::Value, b: M::Value) -> M::Value {
        <M as Monoid>::combine(a, b)
    }

    #[inline(always)]
    unsafe fn read(lanes: Self::Lanes, k: usize) -> M::Value {
        // SAFETY: the caller's promise.
        unsafe { *(lanes as *const M::Value).add(k) }
    }

    #[inline(always)]
    unsafe fn write(lanes: Self::Lanes, k: usize, value: M::Value) {
        // SAFETY: the caller's promise.
        unsafe { *(lanes as *mut M::Value).add(k) = value }
    }
}

impl<A: Monoids, B: Monoids> Monoids for (A, B) {
    type Values = (A::Values, B::Values);
    type Lanes = (A::Lanes, B::Lanes);

    #[inline(always)]
    fn identity() -> Self::Values {
        (A::identity(), B::identity())
    }

    #[inline(always)]
    fn combine(a: Self::Values, b: Self::Values) -> Self::Values {
        (A::combine(a.0, b.0), B::combine(a.1, b.1))
    }

    #[inline(always)]
    unsafe fn read(lanes: Self::Lanes, k: usize) -> Self::Values {
        // SAFETY: the caller's promise.
        unsafe { (A::read(lanes.0, k), B::read(lanes.1, k)) }
    }

    #[inline(always)]
    unsafe fn write(lanes: Self::Lanes, k: usize, values: Self::Values) {
        // SAFETY: the caller's promise.
        unsafe {
            A::write(lanes.0, k, values.0);
            B::write(lanes.1, k, values.1);
        }
    }
}

/// Gives term `j` of lane `k`. Its flag says whether the tile's broadcast operands have one value for all lanes.
pub trait Term<M: Monoids>: Fn(bool, usize, usize) -> M::Values + Copy {}
impl<M: Monoids, F: Fn(bool, usize, usize) -> M::Values + Copy> Term<M> for F {}

/// Combines `N` terms from `j` on, pairwise. `N` is 1, 2, 4 or 8.
#[inline(always)]
fn pairwise<const N: usize, M: Monoids>(term: impl Term<M>, flag: bool, j: usize, k: usize) -> M::Values {
    macro_rules! tree {
        ($j:expr) => { term(flag, $j, k) };
        ($j:expr, $half:literal $(, $rest:literal)*) => { M::combine(tree!($j $(, $rest)*), tree!($j + $half $(, $rest)*)) };
    }
    match N {
        1 => tree!(j),
        2 => tree!(j, 1),
        4 => tree!(j, 2, 1),
        _ => tree!(j, 4, 2, 1),
    }
}

/// Writes the reduction of `terms` terms to each of `len` lanes, `UNROLL` terms at a time. The loops are compiled twice
/// if the tile `MAY_BROADCAST`, so that `term` gets `is_broadcast` as a constant.
///
/// # Safety
///
/// There are `len` lanes, which is at most `MAX_LANES`.
#[inline(always)]
pub unsafe fn reduce_terms<const UNROLL: usize, const MAY_BROADCAST: bool, M: Monoids>(
    (len, terms, is_broadcast): (usize, usize, bool),
    lanes: M::Lanes,
    term: impl Fn(bool, usize, usize) -> M::Values + Copy,
) {
    // SAFETY: the caller's promise. The first loop writes every lane.
    unsafe {
        let (mut k, len, whole) = (0, bounded(len), terms / UNROLL * UNROLL);
        while k < len {
            M::write(lanes, k, M::identity());
            k += 1;
        }
        if MAY_BROADCAST && is_broadcast {
            steps::<UNROLL, M>(len, (0, whole), lanes, true, term);
            steps::<1, M>(len, (whole, terms), lanes, true, term);
        } else {
            steps::<UNROLL, M>(len, (0, whole), lanes, false, term);
            steps::<1, M>(len, (whole, terms), lanes, false, term);
        }
    }
}

/// # Safety
///
/// There are `len` lanes, and they have been written.
#[inline(always)]
unsafe fn steps<const N: usize, M: Monoids>(
    len: usize,
    (mut j, end): (usize, usize),
    lanes: M::Lanes,
    flag: bool,
    term: impl Term<M>,
) {
    while j < end {
        let mut k = 0;
        while k < len {
            // SAFETY: the caller's promise.
            unsafe { M::write(lanes, k, M::combine(M::read(lanes, k), pairwise::<N, M>(term, flag, j, k))) };
            k += 1;
        }
        j += N;
    }
}

/// As [`reduce_terms`], for a block that may be folded.
///
/// # Safety
///
/// There are `len` lanes, which is at most `MAX_LANES`.
#[inline(always)]
pub unsafe fn fold_terms<M: Monoids>(
    (len, terms, _): (usize, usize, bool),
    lanes: M::Lanes,
    term: impl Fn(bool, usize, usize) -> M::Values + Copy,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let (mut k, len) = (0, bounded(len));
        while terms == 1 && k < len {
            M::write(lanes, k, term(false, 0, k));
            k += 1;
        }
        while k < len {
            M::write(lanes, k, pairwise::<STRETCHES, M>(term, false, 0, k));
            k += 1;
        }
    }
}
