//! The two implementations of [`Real`]: cheap functions are the standard library's, and costly ones are our own.

use super::costly;
use crate::number::{Real, costly_functions, one_liners};
use crate::simd::Isa;
use std::mem::MaybeUninit;

macro_rules! reals {
    ($($name:ident: $costly:ident, |$single:pat_param, $double:pat_param| $literal:expr;)*) => {$(
        impl Real for $name {
            one_liners! {
                copysign(x: Self, y: Self) -> Self = x.copysign(y);
                floor(x: Self) -> Self = x.floor();
                ceil(x: Self) -> Self = x.ceil();
                round(x: Self) -> Self = x.round();
                round_ties_even(x: Self) -> Self = x.round_ties_even();
                trunc(x: Self) -> Self = x.trunc();
                fract(x: Self) -> Self = x.fract();
                recip(x: Self) -> Self = x.recip();
                sqrt(x: Self) -> Self = x.sqrt();
                mul_add(x: Self, y: Self, z: Self) -> Self = x.mul_add(y, z);
                is_nan(x: Self) -> bool = x.is_nan();
                is_finite(x: Self) -> bool = x.is_finite();
                is_infinite(x: Self) -> bool = x.is_infinite();
                exp_of_term(isa: Isa, x: Self) -> Self = costly::$costly::exp_of_term(isa, x);
            }

            #[inline(always)]
            fn literal($single: f32, $double: f64) -> Self {
                $literal
            }

            costly_functions!(forward_costly, $costly);
        }
    )*};
}

macro_rules! forward_costly {
    ($module:ident: $($name:ident $block:ident ($($argument:ident),*) $how:tt;)*) => {
        one_liners! {$(
            $name($($argument: Self),*) -> Self = costly::$module::$name($($argument),*);
            $block($($argument: &[Self],)* out: &mut [MaybeUninit<Self>]) -> () =
                costly::$module::$block($($argument,)* out);
        )*}
    };
}

reals! {
    f32: single, |single, _| single;
    f64: double, |_, double| double;
}
