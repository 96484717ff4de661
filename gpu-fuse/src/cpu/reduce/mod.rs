//! Reductions. `docs/accuracy.md` says how each stays accurate.
//!
//! A reducer is defined generically, by its hidden methods. [`Loops`] instantiates those for every type and
//! instruction set in this crate, so that generic code elsewhere only makes a call.

mod fold;
mod lanes;
mod order;
mod runs;
mod scan;
mod spread;
mod sum;

pub use lanes::Lanes;
pub use order::{ArgMax, ArgMin, Max, Min, Prod};
pub use runs::{Runs, is_regular, sum_runs};
pub use scan::{Carry, Scan};
pub use spread::{Deviation, Norm, SumExp};
pub use sum::Sum;

use super::simd::{Isa, versioned};
use crate::number::Value;
use std::mem::MaybeUninit;

/// The most cells that a reducer's state takes in [`Lanes`].
const MAX_CELLS: usize = 5;

/// The state of one reduction.
pub trait Reducer: Copy + Send + Sync + 'static {
    /// The type of its elements.
    type In: Value + Loops<Self>;
    /// The type of its result.
    type Out: Value;

    /// The reduction of nothing.
    fn new() -> Self;

    /// Takes one element.
    #[inline(always)]
    fn push(&mut self, x: Self::In, position: usize) {
        self.step(Isa::Baseline, x, position);
    }

    /// Takes a block of up to 1024 elements. Only `ArgMin` and `ArgMax` need `positions`: one each, in any order.
    #[inline(always)]
    fn extend(&mut self, xs: &[Self::In], positions: &[usize]) {
        <Self::In as Loops<Self>>::extend_reducer(self, xs, positions);
    }

    /// Takes all that another has taken.
    fn merge(&mut self, later: Self);

    /// The result.
    #[inline(always)]
    fn finish(self) -> Self::Out {
        self.result(Isa::Baseline)
    }

    /// The type of the fields that [`Lanes`] keeps an array of each.
    #[doc(hidden)]
    type Cell: Value;
    /// How many of the cells matter.
    #[doc(hidden)]
    const CELLS: usize;
    #[doc(hidden)]
    fn to_cells(self) -> [Self::Cell; MAX_CELLS];
    /// Undoes `to_cells`, given how many elements were taken.
    #[doc(hidden)]
    fn from_cells(cells: [Self::Cell; MAX_CELLS], count: usize) -> Self;
    /// Defines `push`, without branches, so that it vectorises across lanes.
    #[doc(hidden)]
    fn step(&mut self, isa: Isa, x: Self::In, position: usize);
    /// Defines `extend`.
    #[doc(hidden)]
    fn block(&mut self, isa: Isa, xs: &[Self::In], positions: &[usize]);
    /// Defines `finish`.
    #[doc(hidden)]
    fn result(self, isa: Isa) -> Self::Out;
}

/// Pads a reducer's fields to the common length.
#[inline(always)]
fn cells<C: Value, const N: usize>(fields: [C; N]) -> [C; MAX_CELLS] {
    let mut cells = [C::default(); MAX_CELLS];
    cells[..N].copy_from_slice(&fields);
    cells
}

/// The compiled loops of the reducer `R`, found through its element type.
pub trait Loops<R: Reducer> {
    /// [`Reducer::extend`].
    fn extend_reducer(reducer: &mut R, xs: &[R::In], positions: &[usize]);
    /// [`Lanes::push`].
    fn push_lanes(lanes: &mut lanes::Columns<'_, R>, xs: &[R::In], position: usize);
    /// [`Lanes::finish`].
    fn finish_lanes(lanes: &lanes::Results<'_, R>, out: &mut [MaybeUninit<R::Out>]);
}

macro_rules! instantiate {
    ($($reducer:ident),* for $types:tt) => {
        $(instantiate!(@ $reducer $types);)*
    };
    (@ $reducer:ident [$($type:ty),*]) => {$(
        const _: () = {
            type R = $reducer<$type>;
            type Out = <R as Reducer>::Out;
            impl Loops<R> for $type {
                versioned!(fn extend_reducer(reducer: &mut R, xs: &[$type], positions: &[usize]) = |isa| {
                    reducer.block(isa, xs, positions)
                });
                versioned!(fn push_lanes(lanes: &mut lanes::Columns<'_, R>, xs: &[$type], position: usize) = |isa| {
                    lanes.push(isa, xs, position)
                });
                versioned!(fn finish_lanes(lanes: &lanes::Results<'_, R>, out: &mut [MaybeUninit<Out>]) = |isa| {
                    lanes.finish(isa, out)
                });
            }
        };
    )*};
}

instantiate!(Min, Max, ArgMin, ArgMax for [f32, f64, i32, i64, u8, u32, u64, usize, bool]);
instantiate!(Sum, Prod for [f32, f64, i32, i64, u8, u32, u64, usize]);
instantiate!(Norm, SumExp, Deviation for [f32, f64]);

#[cfg(test)]
mod tests;
