//! The language's scalar operations, as the host and the CPU back end compute them. None of them panics.

use crate::simd::Isa;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

/// A type that kernels compute in.
pub trait Value: Copy + Default + PartialOrd + Send + Sync + 'static {
    /// No value is less.
    const LOWEST: Self;
    /// No value is greater.
    const HIGHEST: Self;
    /// Whether it is one number, whose bits are a word, and not the two parts of a complex one.
    const IS_SINGLE: bool = true;

    /// `x as V`, where a number becomes `bool` by `!= 0`.
    fn cast<V: Value>(x: Self) -> V;
    /// The second half of a cast from `f32`.
    fn from_f32(x: f32) -> Self;
    /// The second half of a cast from `f64`.
    fn from_f64(x: f64) -> Self;
    /// The second half of a cast from a signed integer.
    fn from_i64(x: i64) -> Self;
    /// The second half of a cast from an unsigned integer or `bool`.
    fn from_u64(x: u64) -> Self;
    /// Its bits in the low bytes, and zeros above.
    fn to_word(x: Self) -> u64;
    /// Undoes [`Value::to_word`], ignoring the other bytes.
    fn from_word(word: u64) -> Self;

    /// The lesser, or NaN if either is.
    #[inline(always)]
    fn minimum(x: Self, y: Self) -> Self {
        // The first choice is one instruction, and keeps a NaN `x`. The second gives a fresh NaN and not `y`, or else
        // the optimiser would merge the two choices into something slower.
        let lesser = if y < x { y } else { x };
        nan_if(is_nan(y), lesser)
    }

    /// The greater, or NaN if either is.
    #[inline(always)]
    fn maximum(x: Self, y: Self) -> Self {
        let greater = if y > x { y } else { x };
        nan_if(is_nan(y), greater)
    }
}

/// The hint keeps a chain of these from becoming branches, which would not vectorise. It is slow unoptimised.
#[inline(always)]
fn nan_if<V: Value>(condition: bool, x: V) -> V {
    if cfg!(unoptimised) && !condition { x } else { select_unpredictable(condition, V::from_f64(f64::NAN), x) }
}

/// False for every integer. Unlike `!=`, the comparisons of order take no call in an unoptimised build.
#[inline(always)]
#[allow(clippy::eq_op, clippy::neg_cmp_op_on_partial_ord)]
pub(crate) fn is_nan<V: PartialOrd>(x: V) -> bool {
    !(x >= x)
}

/// Whether `V` is `f32` or `f64`: only they hold a NaN. The optimiser makes a constant of it.
#[inline(always)]
pub(crate) fn is_float<V: Value>() -> bool {
    is_nan(V::from_f64(f64::NAN))
}

/// Any value but `bool`. Integers wrap, and dividing one by zero gives zero.
pub trait Number: Value {
    /// The type of a running total: `f64` for `f32`, and otherwise itself.
    type Wide: Number;
    /// Whether a running total must keep its rounding errors too, for want of a wider type.
    const COMPENSATED: bool;

    /// `x + y`.
    fn add(x: Self, y: Self) -> Self;
    /// `x - y`.
    fn sub(x: Self, y: Self) -> Self;
    /// `x * y`.
    fn mul(x: Self, y: Self) -> Self;
    /// `x / y`.
    fn div(x: Self, y: Self) -> Self;
    /// `x % y`.
    fn rem(x: Self, y: Self) -> Self;
    /// The quotient that goes with [`Number::rem_euclid`].
    fn div_euclid(x: Self, y: Self) -> Self;
    /// The remainder that is not negative.
    fn rem_euclid(x: Self, y: Self) -> Self;
    /// `-x`.
    fn neg(x: Self) -> Self;
    /// The magnitude.
    fn abs(x: Self) -> Self;
    /// -1 or 1 by the sign; an integer zero and NaN stay as they are.
    fn signum(x: Self) -> Self;

    /// Whether dividing by it is a fault.
    #[inline(always)]
    fn is_integer_zero(x: Self) -> bool {
        x == Self::default() && !is_float::<Self>()
    }

    /// The lesser, ignoring NaN.
    #[inline(always)]
    fn min(x: Self, y: Self) -> Self {
        let lesser = if y < x { y } else { x };
        if is_nan(x) { y } else { lesser }
    }

    /// The greater, ignoring NaN.
    #[inline(always)]
    fn max(x: Self, y: Self) -> Self {
        let greater = if y > x { y } else { x };
        if is_nan(x) { y } else { greater }
    }

    /// Keeps NaN. Where the bounds cross, `high` wins.
    #[inline(always)]
    fn clamp(x: Self, low: Self, high: Self) -> Self {
        let x = if x < low { low } else { x };
        if x > high { high } else { x }
    }
}

/// An integer or `bool`.
pub trait Bits: Value {
    /// `x & y`.
    fn and(x: Self, y: Self) -> Self;
    /// `x | y`.
    fn or(x: Self, y: Self) -> Self;
    /// `x ^ y`.
    fn xor(x: Self, y: Self) -> Self;
    /// `!x`.
    fn not(x: Self) -> Self;
}

/// An integer.
pub trait Integer: Number + Bits {
    /// `x << count`, the count taken modulo the width.
    fn shl(x: Self, count: u32) -> Self;
    /// `x >> count`, the count taken modulo the width.
    fn shr(x: Self, count: u32) -> Self;
    /// A power, wrapping.
    fn pow(x: Self, exponent: u32) -> Self;

    /// Its bits, rotated towards the high end.
    fn rotate_left(x: Self, count: u32) -> Self;
    /// Its bits, rotated towards the low end.
    fn rotate_right(x: Self, count: u32) -> Self;
    /// How many of its bits are set.
    fn count_ones(x: Self) -> u32;
    /// How many bits come before its highest that is set.
    fn leading_zeros(x: Self) -> u32;
    /// How many bits come after its lowest that is set.
    fn trailing_zeros(x: Self) -> u32;

    /// An extent that moves, and the most that it can be.
    #[inline(always)]
    fn at_most(x: Self, capacity: Self) -> Self {
        if x < capacity { x } else { capacity }
    }

    /// The index of a roll: `x % extent`, where `x` is below twice that.
    #[inline(always)]
    fn wrap(x: Self, extent: Self) -> Self {
        if x < extent { x } else { Self::sub(x, extent) }
    }
}

/// Hands the table of costly functions to the macro `$then`. Such a function is too long to inline into a generated
/// loop, so the loop stops, and the function is called on a whole block of lanes.
///
/// A row has the two names that [`Real`] declares, the arguments, and how `math/costly.rs` defines the function.
/// There `scalar` is a library's version for one element, and `kernel` is one of ours, which vectorises:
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
            hypot hypot_block (x, y) [root_of_squares, F::hypot, squares_are_in_range];
            atan2 atan2_block (x, y) [F::atan2];
        }
    };
}
pub(crate) use costly_functions;

macro_rules! declare_costly {
    ($($name:ident $block:ident ($($argument:ident),*) $how:tt;)*) => {$(
        #[doc = concat!("`", stringify!($name), "` of one element, with the same bits as in a block.")]
        fn $name($($argument: Self),*) -> Self;
        #[doc = concat!("Fills `out` with `", stringify!($name), "` of each element. The lengths must be equal.")]
        fn $block($($argument: &[Self],)* out: &mut [MaybeUninit<Self>]);
    )*};
}

/// `f32` or `f64`. The implementations are in `math/real.rs`.
pub trait Real: Number<Wide = f64> {
    /// Whichever spelling of a literal has this type, so that it is rounded only once.
    fn literal(single: f32, double: f64) -> Self;
    /// The magnitude of `x` with the sign of `y`.
    fn copysign(x: Self, y: Self) -> Self;
    /// Rounds down.
    fn floor(x: Self) -> Self;
    /// Rounds up.
    fn ceil(x: Self) -> Self;
    /// Rounds to nearest, ties away from zero.
    fn round(x: Self) -> Self;
    /// Rounds to nearest, ties to even.
    fn round_ties_even(x: Self) -> Self;
    /// Rounds toward zero.
    fn trunc(x: Self) -> Self;
    /// `x - trunc(x)`.
    fn fract(x: Self) -> Self;
    /// `1 / x`.
    fn recip(x: Self) -> Self;
    /// Correctly rounded.
    fn sqrt(x: Self) -> Self;
    /// `x * y + z`, rounded once.
    fn mul_add(x: Self, y: Self, z: Self) -> Self;
    /// Whether it is NaN.
    fn is_nan(x: Self) -> bool;
    /// Whether it is neither infinite nor NaN.
    fn is_finite(x: Self) -> bool;
    /// Whether it is either infinity.
    fn is_infinite(x: Self) -> bool;
    /// A cheaper [`Real::exp`], for the terms of a sum of exponentials. `x` is at most 1 and the sum at least 1, so a
    /// result too small to change the sum may be wrong, and so may that of NaN. The caller is compiled for `isa`.
    fn exp_of_term(isa: Isa, x: Self) -> Self;

    /// `1 / sqrt(x)`, rounded twice.
    #[inline(always)]
    fn rsqrt(x: Self) -> Self {
        Self::recip(Self::sqrt(x))
    }

    /// Squares and multiplies in the same order as the GPU, so that the bits agree.
    #[inline(always)]
    fn powi(mut x: Self, n: i32) -> Self {
        let (mut result, mut exponent) = (Self::from_u64(1), n.unsigned_abs());
        while exponent != 0 {
            if exponent & 1 != 0 {
                result = Self::mul(result, x);
            }
            exponent >>= 1;
            x = Self::mul(x, x);
        }
        if n < 0 { Self::recip(result) } else { result }
    }

    costly_functions!(declare_costly);
}

/// Methods of one expression each.
macro_rules! one_liners {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($($argument: $type),*) -> $result {
            $body
        }
    )*};
}
pub(crate) use one_liners;

macro_rules! casts {
    ($via:ident) => {
        #[inline(always)]
        fn cast<V: Value>(x: Self) -> V {
            V::$via(x as _)
        }
    };
    ($via:ident, $from_float:ident) => {
        casts!($via);
        one_liners! {
            from_f32(x: f32) -> Self = $from_float!(x: f32);
            from_f64(x: f64) -> Self = $from_float!(x: f64);
            from_i64(x: i64) -> Self = x as Self;
            from_u64(x: u64) -> Self = x as Self;
        }
    };
}

macro_rules! rounded {
    ($x:ident: $float:ty) => {
        $x as Self
    };
}

/// `x as Self` for an integer, in steps that the optimiser vectorises. It takes `as` one lane at a time.
macro_rules! saturated {
    ($x:ident: $float:ty) => {{
        // Both limits are powers of two, or zero, so they are exact.
        let (is_low, is_high) = ($x <= Self::MIN as $float, $x >= 2.0 * (Self::MAX / 2 + 1) as $float);
        let inside = select_unpredictable(is_low | is_high | $x.is_nan(), 0.0, $x);
        #[allow(unsafe_code)]
        // SAFETY: it is between the limits, so its whole part fits.
        let whole = unsafe { inside.to_int_unchecked() };
        select_unpredictable(is_high, Self::MAX, select_unpredictable(is_low, Self::MIN, whole))
    }};
}

macro_rules! bits {
    ($name:ty) => {
        impl Bits for $name {
            one_liners! {
                and(x: Self, y: Self) -> Self = x & y;
                or(x: Self, y: Self) -> Self = x | y;
                xor(x: Self, y: Self) -> Self = x ^ y;
                not(x: Self) -> Self = !x;
            }
        }
    };
}

impl Value for bool {
    const LOWEST: Self = false;
    const HIGHEST: Self = true;
    casts!(from_u64);
    one_liners! {
        from_f32(x: f32) -> Self = x != 0.0;
        from_f64(x: f64) -> Self = x != 0.0;
        from_i64(x: i64) -> Self = x != 0;
        from_u64(x: u64) -> Self = x != 0;
        to_word(x: Self) -> u64 = x.into();
        from_word(word: u64) -> Self = word as u8 != 0;
        minimum(x: Self, y: Self) -> Self = x & y;
        maximum(x: Self, y: Self) -> Self = x | y;
    }
}
bits!(bool);

macro_rules! integers {
    ($($name:ident: $unsigned:ident, $via:ident;)*) => {$(
        impl Value for $name {
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            casts!($via, saturated);
            one_liners! {
                to_word(x: Self) -> u64 = x as $unsigned as u64;
                from_word(word: u64) -> Self = word as Self;
            }
        }

        impl Number for $name {
            type Wide = Self;
            const COMPENSATED: bool = false;
            one_liners! {
                add(x: Self, y: Self) -> Self = x.wrapping_add(y);
                sub(x: Self, y: Self) -> Self = x.wrapping_sub(y);
                mul(x: Self, y: Self) -> Self = x.wrapping_mul(y);
                div(x: Self, y: Self) -> Self = if y == 0 { 0 } else { x.wrapping_div(y) };
                rem(x: Self, y: Self) -> Self = if y == 0 { 0 } else { x.wrapping_rem(y) };
                div_euclid(x: Self, y: Self) -> Self = if y == 0 { 0 } else { x.wrapping_div_euclid(y) };
                rem_euclid(x: Self, y: Self) -> Self = if y == 0 { 0 } else { x.wrapping_rem_euclid(y) };
                neg(x: Self) -> Self = x.wrapping_neg();
                abs(x: Self) -> Self = if x > 0 || Self::MIN == 0 { x } else { x.wrapping_neg() };
                signum(x: Self) -> Self = x.cmp(&0) as Self;
            }
        }

        bits!($name);

        impl Integer for $name {
            one_liners! {
                shl(x: Self, count: u32) -> Self = x.wrapping_shl(count);
                shr(x: Self, count: u32) -> Self = x.wrapping_shr(count);
                pow(x: Self, exponent: u32) -> Self = x.wrapping_pow(exponent);
                rotate_left(x: Self, count: u32) -> Self = x.rotate_left(count);
                rotate_right(x: Self, count: u32) -> Self = x.rotate_right(count);
                count_ones(x: Self) -> u32 = x.count_ones();
                leading_zeros(x: Self) -> u32 = x.leading_zeros();
                trailing_zeros(x: Self) -> u32 = x.trailing_zeros();
            }
        }
    )*};
}

integers! {
    i8: u8, from_i64;
    i16: u16, from_i64;
    i32: u32, from_i64;
    i64: u64, from_i64;
    u8: u8, from_u64;
    u16: u16, from_u64;
    u32: u32, from_u64;
    u64: u64, from_u64;
    usize: usize, from_u64;
}

macro_rules! floats {
    ($($name:ident: $via:ident;)*) => {$(
        impl Value for $name {
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;
            casts!($via, rounded);
            one_liners! {
                to_word(x: Self) -> u64 = x.to_bits().into();
                from_word(word: u64) -> Self = Self::from_bits(word as _);
            }
        }

        impl Number for $name {
            type Wide = f64;
            const COMPENSATED: bool = size_of::<Self>() == size_of::<f64>();
            one_liners! {
                add(x: Self, y: Self) -> Self = x + y;
                sub(x: Self, y: Self) -> Self = x - y;
                mul(x: Self, y: Self) -> Self = x * y;
                div(x: Self, y: Self) -> Self = x / y;
                rem(x: Self, y: Self) -> Self = x % y;
                div_euclid(x: Self, y: Self) -> Self = x.div_euclid(y);
                rem_euclid(x: Self, y: Self) -> Self = x.rem_euclid(y);
                neg(x: Self) -> Self = -x;
                abs(x: Self) -> Self = x.abs();
                signum(x: Self) -> Self = x.signum();
            }
        }
    )*};
}

floats! {
    f32: from_f32;
    f64: from_f64;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn casts_saturate() {
        let xs = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 3e9, -2.9];
        assert_eq!(xs.map(Value::cast::<i32>), [0, i32::MAX, i32::MIN, i32::MAX, -2]);
        assert_eq!([-3f32, 300.0].map(Value::cast::<u8>), [0, 255]);
        assert_eq!([f32::NAN, -0.0, 0.5].map(Value::cast::<bool>), [true, false, true]);
        assert_eq!((Value::cast(-1i32), Value::cast(256u32), Value::cast(true)), (u64::MAX, true, 1f32));
    }

    #[test]
    fn casts_to_integers_are_rusts_own() {
        let powers = (0..70).map(|bits| 2f64.powi(bits));
        let near = powers.flat_map(|x| [x, x.next_down(), x.next_up(), (x as f32).next_down().into(), x - 0.5]);
        for x in near.chain([0.0, f64::NAN, f64::INFINITY]).flat_map(|x| [x, -x]) {
            macro_rules! compare {
                ($($type:ty),*) => {$(
                    assert_eq!((Value::cast(x), Value::cast(x as f32)), (x as $type, x as f32 as $type), "{x}");
                )*};
            }
            compare!(i8, i16, i32, i64, u8, u16, u32, u64, usize);
        }
    }

    #[test]
    fn words_hold_only_the_low_bytes() {
        assert_eq!((Value::to_word(-1i32), Value::to_word(1f32)), (0xffff_ffff, 0x3f80_0000));
        assert_eq!([0x100, 2].map(bool::from_word), [false, true]);
        assert_eq!(f32::from_word(0xabcd_3f80_0000), 1.0);
    }

    #[test]
    fn integers_never_panic() {
        let divisions = [Number::div, Number::rem, Number::div_euclid, Number::rem_euclid];
        assert_eq!(divisions.map(|f| f(-7, 2)), [-3, -1, -4, 1]);
        assert_eq!(divisions.map(|f| f(-7, 0)), [0; 4]);
        assert_eq!(divisions.map(|f| f(i32::MIN, -1)), [i32::MIN, 0, i32::MIN, 0]);
        assert_eq!([Number::neg, Number::abs, Number::signum].map(|f| f(i64::MIN)), [i64::MIN, i64::MIN, -1]);
        assert_eq!([Number::neg, Number::abs, Number::signum].map(|f| f(200u8)), [56, 200, 1]);
        assert_eq!([Integer::shl, Integer::shr, Integer::pow].map(|f| f(6u8, 9)), [12, 3, 0]);
    }

    #[test]
    fn nan_is_ignored_or_kept() {
        let choices = [Number::min, Number::max, Value::minimum, Value::maximum];
        assert_eq!(choices.map(|f| f(1f32, 2.0)), [1.0, 2.0, 1.0, 2.0]);
        for (x, y) in [(f32::NAN, 1.0), (1.0, f32::NAN)] {
            assert_eq!(format!("{:?}", choices.map(|f| f(x, y))), "[1.0, 1.0, NaN, NaN]");
        }
        assert!(Number::clamp(f32::NAN, 0.0, 1.0).is_nan());
        assert_eq!(Number::clamp(0, 2, 1), 1);
    }

    #[test]
    fn integer_powers_take_any_exponent() {
        assert_eq!([0, 5, -2, i32::MIN].map(|n| Real::powi(-2f32, n)), [1.0, -32.0, 0.25, 0.0]);
    }
}
