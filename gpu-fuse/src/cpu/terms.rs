//! What the loops of all tiles share: their reducers, and the function that gives their terms.

use crate::lanes::AllLanes;
use crate::number::Value;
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
    /// `values` where all the bits of `mask` are set, and the identity where none is.
    fn masked(values: Self::Values, mask: i32) -> Self::Values;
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
    fn masked(value: M::Value, mask: i32) -> M::Value {
        let mask = i64::from(mask).cast_unsigned();
        Value::from_word(Value::to_word(value) & mask | Value::to_word(<M as Monoid>::identity()) & !mask)
    }

    #[inline(always)]
    unsafe fn read(lanes: Self::Lanes, k: usize) -> M::Value {
        // SAFETY: the caller's promise.
        unsafe { (*(lanes as *mut AllLanes<M::Value>))[k] }
    }

    #[inline(always)]
    unsafe fn write(lanes: Self::Lanes, k: usize, value: M::Value) {
        // SAFETY: the caller's promise.
        unsafe { (*(lanes as *mut AllLanes<M::Value>))[k] = value }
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
    fn masked(values: Self::Values, mask: i32) -> Self::Values {
        (A::masked(values.0, mask), B::masked(values.1, mask))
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

/// How a tile's loops find its operands.
#[derive(Clone, Copy)]
pub enum Way {
    /// Lanes follow each other in memory, or else in a panel.
    Across,
    /// The same, but those operands that may be broadcast have one value for all lanes.
    Broadcast,
    /// Terms follow each other in memory. The one that is meant is so many after term `j`.
    AlongRows(usize),
}

impl Way {
    /// The number of the term that is meant by `j`.
    #[inline(always)]
    pub fn term(self, j: usize) -> usize {
        if let Way::AlongRows(further) = self { j.wrapping_add(further) } else { j }
    }
}

/// Gives term `j` of lane `k`.
pub trait Term<M: Monoids>: Fn(Way, usize, usize) -> M::Values + Copy {}
impl<M: Monoids, F: Fn(Way, usize, usize) -> M::Values + Copy> Term<M> for F {}

/// Combines `N` terms from `j` on, which are `GAP` apart, pairwise. `N` is 1, 2, 4 or 8.
#[inline(always)]
pub(super) fn pairwise<const N: usize, const GAP: usize, M: Monoids>(
    term: impl Term<M>,
    way: Way,
    j: usize,
    k: usize,
) -> M::Values {
    macro_rules! tree {
        ($j:expr) => { term(way, $j, k) };
        ($j:expr, $half:literal $(, $rest:literal)*) => {
            M::combine(tree!($j $(, $rest)*), tree!(usize::wrapping_add($j, $half * GAP) $(, $rest)*))
        };
    }
    match N {
        1 => tree!(j),
        2 => tree!(j, 1),
        4 => tree!(j, 2, 1),
        _ => tree!(j, 4, 2, 1),
    }
}
