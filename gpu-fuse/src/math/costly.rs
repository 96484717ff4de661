//! Defines each costly function twice, for one element and for a block, from the table in `number.rs`.

use super::kernels;
use crate::lanes::map;
use crate::number::costly_functions;
use crate::simd::{Isa, versioned};
use std::mem::MaybeUninit;

/// Our kernels are slow unoptimised. Such a build uses the platform's library in `f64` instead, wherever that is as
/// accurate.
const fn skips_kernel<F>(name: &str) -> bool {
    let is_as_accurate = match name.as_bytes() {
        b"exp" | b"exp2" | b"exp_m1" | b"ln" | b"log2" | b"ln_1p" | b"sin" | b"cos" => true,
        _ => size_of::<F>() < size_of::<f64>(),
    };
    cfg!(unoptimised) && is_as_accurate
}

macro_rules! unoptimised {
    ($name:ident, $x:ident) => {
        library::$name($x as f64) as F
    };
}

/// The versions of our kernels for one `f64`, from libraries.
mod library {
    use crate::number::costly_functions;
    use libm::Libm;

    type F = f64;

    macro_rules! define {
        ($($name:ident $block:ident $arguments:tt [$($how:path),*];)*) => { $(define!($name, $($how),*);)* };
        ($name:ident, $scalar:path) => {};
        (hypot, $($how:path),*) => {};
        ($name:ident, $vector:path, $scalar:path $(, $rest:path)*) => {
            #[inline(always)]
            pub(super) fn $name(x: F) -> F {
                $scalar(x)
            }
        };
    }
    costly_functions!(define);

    fn plain_sigmoid(x: F) -> F {
        let small = (-x.abs()).exp();
        (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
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
    ($name:ident, $block:ident, ($x:ident, $y:ident), $vector:path, $scalar:path, $holds:path) => {
        #[inline]
        pub(crate) fn $name(x: F, y: F) -> F {
            if $holds(x, y) { $vector(x, y) } else { $scalar(x, y) }
        }

        versioned!(pub(crate) fn $block(xs: &[F], ys: &[F], out: &mut [MaybeUninit<F>]) = |_| {
            assert!(xs.len() == out.len() && ys.len() == out.len(), "blocks differ in length");
            let mut held = true;
            for ((out, &x), &y) in out.iter_mut().zip(xs).zip(ys) {
                held &= $holds(x, y);
                out.write($vector(x, y));
            }
            if !held {
                out.iter_mut().zip(xs).zip(ys).for_each(|((out, &x), &y)| _ = out.write($name(x, y)));
            }
        });
    };
    ($name:ident, $block:ident, ($x:ident), $vector:path, $scalar:path) => {
        define!($name, $block, ($x), $vector, $scalar, always);
    };
    ($name:ident, $block:ident, ($x:ident), $vector:path, $scalar:path, $holds:path) => {
        versioned!(pub(crate) fn $name(x: F) -> F = |isa| {
            if const { skips_kernel::<F>(stringify!($name)) } { unoptimised!($name, x) } else if isa.has_fma() && $holds(x) { $vector(x) } else { $scalar(x) }
        });

        versioned!(pub(crate) fn $block(xs: &[F], out: &mut [MaybeUninit<F>]) = |isa| {
            if const { skips_kernel::<F>(stringify!($name)) } { map(xs, out, #[inline(always)] |x| unoptimised!($name, x)) } else if isa.has_fma() { map_and_mend(xs, out, $vector, $scalar, $holds) } else { map(xs, out, $scalar) }
        });
    };
    ($name:ident, $block:ident, ($x:ident), $vector:path, $scalar:path, $holds:path, $shortcut:path) => {
        versioned!(pub(crate) fn $name(x: F) -> F = |isa| {
            if const { skips_kernel::<F>(stringify!($name)) } { unoptimised!($name, x) } else if isa.has_fma() { $vector(x) } else { $scalar(x) }
        });

        versioned!(pub(crate) fn $block(xs: &[F], out: &mut [MaybeUninit<F>]) = |isa| {
            if const { skips_kernel::<F>(stringify!($name)) } {
                map(xs, out, #[inline(always)] |x| unoptimised!($name, x))
            } else if !isa.has_fma() {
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
        #[allow(clippy::unnecessary_cast)] // `F` may be `f64`.
        pub(crate) mod $module {
            use super::*;
            use libm::Libm;

            type F = $type;

            costly_functions!(define);

            #[inline(always)]
            pub(crate) fn exp_of_term(isa: Isa, x: F) -> F {
                if isa.has_fma() && !cfg!(unoptimised) { kernels::exp_of_term(x) } else { x.exp() }
            }

            fn plain_sigmoid(x: F) -> F {
                library::sigmoid(x as f64) as F
            }

            #[inline(always)]
            fn root_of_squares(x: F, y: F) -> F {
                (x * x + y * y).sqrt()
            }

            /// No square has overflowed, and none has lost digits that would show in the sum.
            #[inline(always)]
            fn squares_are_in_range(x: F, y: F) -> bool {
                (F::MIN_POSITIVE / F::EPSILON..=F::MAX).contains(&(x * x + y * y)) | (x == 0.0) & (y == 0.0)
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
