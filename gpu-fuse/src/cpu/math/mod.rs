//! The costly functions, for one element and for a block. `docs/accuracy.md` has their error bounds.

mod coefficients;
mod kernels;

use super::simd::{Isa, versioned};
use std::mem::MaybeUninit;

/// Hands the table of costly functions to the macro `$then`.
///
/// - `[scalar]` has no kernel.
/// - `[kernel, scalar]` uses `scalar` only on a CPU without FMA.
/// - `[kernel, scalar, holds]` also uses it for the arguments where the kernel does not hold.
/// - `[kernel, scalar, holds, shortcut]` gets the same bits sooner from `shortcut`, if that holds for a whole block.
macro_rules! costly_functions {
    ($then:ident $(, $context:ident)?) => {
        $then! {
            $($context:)?
            exp exp_block (x) [kernels::exp, F::exp, kernels::is_moderate, kernels::moderate_exp];
            exp2 exp2_block (x) [kernels::exp2, F::exp2];
            exp_m1 exp_m1_block (x) [kernels::exp_m1, F::exp_m1];
            ln ln_block (x) [kernels::ln, F::ln, kernels::is_positive_normal, kernels::normal_ln];
            log2 log2_block (x) [kernels::log2, F::log2];
            log10 log10_block (x) [kernels::log10, F::log10];
            ln_1p ln_1p_block (x) [kernels::ln_1p, F::ln_1p];
            sin sin_block (x) [kernels::sin, F::sin, kernels::is_small_angle];
            cos cos_block (x) [kernels::cos, F::cos, kernels::is_small_angle];
            tanh tanh_block (x) [kernels::tanh, F::tanh];
            erf erf_block (x) [kernels::erf, Libm::<F>::erf];
            erfc erfc_block (x) [kernels::erfc, Libm::<F>::erfc];
            sigmoid sigmoid_block (x) [kernels::sigmoid, plain_sigmoid];
            cbrt cbrt_block (x) [Libm::<F>::cbrt];
            tan tan_block (x) [F::tan];
            asin asin_block (x) [F::asin];
            acos acos_block (x) [F::acos];
            atan atan_block (x) [F::atan];
            sinh sinh_block (x) [F::sinh];
            cosh cosh_block (x) [F::cosh];
            asinh asinh_block (x) [Libm::<F>::asinh];
            acosh acosh_block (x) [guarded_acosh];
            atanh atanh_block (x) [Libm::<F>::atanh];
            powf powf_block (x, y) [F::powf];
            hypot hypot_block (x, y) [F::hypot];
            atan2 atan2_block (x, y) [F::atan2];
        }
    };
}
pub(crate) use costly_functions;

/// Callers go on to read all of `out`, so a mismatch must not pass in silence.
#[inline(always)]
pub(crate) fn map<X: Copy, Y>(xs: &[X], out: &mut [MaybeUninit<Y>], mut f: impl FnMut(X) -> Y) {
    assert!(xs.len() == out.len(), "blocks differ in length");
    for (out, &x) in out.iter_mut().zip(xs) {
        out.write(f(x));
    }
}

macro_rules! define {
    ($($name:ident $block:ident $arguments:tt [$($how:path),*];)*) => {
        $(define!($name, $block, $arguments, $($how),*);)*
    };
    ($name:ident, $block:ident, ($x:ident), $scalar:path) => {
        #[inline(never)]
        pub(crate) fn $name(x: F) -> F {
            $scalar(x)
        }

        #[inline(never)]
        pub(crate) fn $block(xs: &[F], out: &mut [MaybeUninit<F>]) {
            map(xs, out, $scalar);
        }
    };
    ($name:ident, $block:ident, ($x:ident, $y:ident), $scalar:path) => {
        #[inline(never)]
        pub(crate) fn $name(x: F, y: F) -> F {
            $scalar(x, y)
        }

        #[inline(never)]
        pub(crate) fn $block(xs: &[F], ys: &[F], out: &mut [MaybeUninit<F>]) {
            assert!(xs.len() == out.len() && ys.len() == out.len(), "blocks differ in length");
            for ((out, &x), &y) in out.iter_mut().zip(xs).zip(ys) {
                out.write($scalar(x, y));
            }
        }
    };
    ($name:ident, $block:ident, ($x:ident), $vector:path, $scalar:path) => {
        define!($name, $block, ($x), $vector, $scalar, always);
    };
    ($name:ident, $block:ident, ($x:ident), $vector:path, $scalar:path, $holds:path) => {
        versioned!(pub(crate) fn $name(x: F) -> F = |isa| {
            if isa.has_fma() && $holds(x) { $vector(x) } else { $scalar(x) }
        });

        versioned!(pub(crate) fn $block(xs: &[F], out: &mut [MaybeUninit<F>]) = |isa| {
            if isa.has_fma() { map_and_mend(xs, out, $vector, $scalar, $holds) } else { map(xs, out, $scalar) }
        });
    };
    ($name:ident, $block:ident, ($x:ident), $vector:path, $scalar:path, $holds:path, $shortcut:path) => {
        versioned!(pub(crate) fn $name(x: F) -> F = |isa| if isa.has_fma() { $vector(x) } else { $scalar(x) });

        versioned!(pub(crate) fn $block(xs: &[F], out: &mut [MaybeUninit<F>]) = |isa| {
            if !isa.has_fma() {
                map(xs, out, $scalar)
            } else if xs.iter().fold(true, |held, &x| held & $holds(x)) {
                map(xs, out, $shortcut)
            } else {
                map(xs, out, $vector)
            }
        });
    };
}

#[inline(always)]
fn always<F>(_: F) -> bool {
    true
}

/// Applies `vector` throughout, then `scalar` to the rare elements where that does not hold.
#[inline(always)]
fn map_and_mend<F: Copy>(
    xs: &[F],
    out: &mut [MaybeUninit<F>],
    vector: impl Fn(F) -> F,
    scalar: impl Fn(F) -> F,
    holds: impl Fn(F) -> bool,
) {
    let mut held = true;
    map(
        xs,
        out,
        #[inline(always)]
        |x| {
            held &= holds(x);
            vector(x)
        },
    );
    if !held {
        for (out, &x) in out.iter_mut().zip(xs).filter(|(_, x)| !holds(**x)) {
            out.write(scalar(x));
        }
    }
}

macro_rules! precision {
    ($module:ident, $type:ty) => {
        pub(crate) mod $module {
            use super::*;
            use libm::Libm;

            type F = $type;

            costly_functions!(define);

            #[inline(always)]
            pub(crate) fn exp_of_term(isa: Isa, x: F) -> F {
                if isa.has_fma() { kernels::exp_of_term(x) } else { x.exp() }
            }

            fn plain_sigmoid(x: F) -> F {
                let small = (-x.abs()).exp();
                (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
            }

            /// `libm` gives a number for some negative arguments.
            fn guarded_acosh(x: F) -> F {
                if x < 1.0 { F::NAN } else { Libm::<F>::acosh(x) }
            }
        }
    };
}

precision!(single, f32);
precision!(double, f64);

#[cfg(test)]
mod tests;
