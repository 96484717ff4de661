//! Which reducers each kind of element has. Generated code sees all that is public here.
//!
//! The table compiles each reducer's loops for every type and instruction set, as implementations of [`Loops`], so that
//! a user's crate only has to call them.

pub use super::order::*;
pub use super::spread::*;
pub use super::sum::*;

use super::reducer::{LaneReducer, Loops, Reducer};
use super::runs::Runs;
use super::scan::Scan;
use crate::number::{Number, Real, Value};
use crate::pair::Pair;
use crate::simd::{Isa, versioned};
use std::mem::MaybeUninit;

macro_rules! instantiate {
    ($reducer:ident [$($type:ty),*]) => {$(
        const _: () = {
            type R = $reducer<$type>;
            type Out = <R as Reducer>::Out;
            impl Loops<R> for $type {
                versioned!(fn extend_reducer(reducer: &mut R, xs: &[$type], positions: &[usize]) = |isa| {
                    reducer.block(isa, xs, positions)
                });
                versioned!(fn push_lanes(lanes: &mut LaneReducer<'_, R>, xs: &[$type], position: usize) = |isa| {
                    lanes.step(isa, xs, position)
                });
                versioned!(fn finish_lanes(lanes: &LaneReducer<'_, R>, out: &mut [MaybeUninit<Out>]) = |isa| {
                    lanes.results(isa, out)
                });
            }
        };
    )*};
}

/// A product of complex numbers is rare, so it is compiled where it is used.
impl<F: Real> Loops<Prod<Pair<F>>> for Pair<F> {
    fn extend_reducer(reducer: &mut Prod<Self>, xs: &[Self], positions: &[usize]) {
        reducer.block(Isa::Baseline, xs, positions);
    }

    fn push_lanes(lanes: &mut LaneReducer<'_, Prod<Self>>, xs: &[Self], position: usize) {
        lanes.step(Isa::Baseline, xs, position);
    }

    fn finish_lanes(lanes: &LaneReducer<'_, Prod<Self>>, out: &mut [MaybeUninit<Self>]) {
        lanes.results(Isa::Baseline, out);
    }
}

/// Each row declares a trait, which stands for its bounds and its reducers, and gives those reducers to its types.
macro_rules! table {
    ($($(#[$doc:meta])* $name:ident($($bound:ident),*) for $types:tt has $($reducer:ident),*;)*) => {$(
        $(#[$doc])*
        pub trait $name: $($bound +)* $(Loops<$reducer<Self>> +)* {}
        impl<V: $($bound +)* $(Loops<$reducer<V>> +)*> $name for V {}
        $(instantiate!($reducer $types);)*
    )*};
}

table! {
    /// A [`Value`], with the reducers that every type has.
    ReducibleValue(Value) for [f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, usize, bool] has Min, Max, ArgMin, ArgMax;
    /// A [`Number`], with all its reducers, running sums and sums of segments.
    ReducibleNumber(Number, ReducibleValue, Scan, Runs) for [f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, usize] has Sum, Prod;
    /// A [`Real`], with all its reducers.
    ReducibleReal(Real, ReducibleNumber) for [f32, f64] has Norm, SumExp, Deviation;
}
