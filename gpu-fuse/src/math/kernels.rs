//! Elementary functions without branches or tables, so that a loop over one vectorises. They rely on FMA.
//!
//! Every `if` here chooses between values that are already computed. NaN passes through the clamps.

use super::coefficients::Coefficients;
use crate::lanes::count_up;
use crate::number::{Bits, Integer, Number, Real, Value};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// An IEEE 754 binary format.
pub(super) trait Format:
    Real
    + Coefficients
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The unsigned integer of the same width.
    type Word: Integer;
    /// The width of the fraction field.
    const FRACTION: u32;
    /// The exponent field of 1.
    const BIAS: u32;
}

impl Format for f32 {
    type Word = u32;
    const FRACTION: u32 = 23;
    const BIAS: u32 = 127;
}

impl Format for f64 {
    type Word = u64;
    const FRACTION: u32 = 52;
    const BIAS: u32 = 1023;
}

#[inline(always)]
fn bits<F: Format>(x: F) -> F::Word {
    Value::from_word(F::to_word(x))
}

#[inline(always)]
fn from_bits<F: Format>(word: F::Word) -> F {
    F::from_word(Value::to_word(word))
}

#[inline(always)]
fn constant<F: Format>(x: f64) -> F {
    F::from_f64(x)
}

#[inline(always)]
fn fma<F: Format>(x: F, y: F, z: F) -> F {
    F::mul_add(x, y, z)
}

#[inline(always)]
fn at_most<F: Format>(x: F, limit: F) -> F {
    if x > limit { limit } else { x }
}

/// A constant known to twice the precision of `f64`, as a sum of two `F`.
#[inline(always)]
fn split<F: Format>((high, low): (f64, f64)) -> (F, F) {
    let head = constant::<F>(high);
    (head, constant(high - F::cast::<f64>(head) + low))
}

const LN_2: (f64, f64) = (std::f64::consts::LN_2, 2.3190468138462996e-17);

/// Horner's rule. A long polynomial runs as two chains in `x²`, joined for the terms that decide the rounding.
#[inline(always)]
fn polynomial<F: Format>(x: F, coefficients: &[F]) -> F {
    #[inline(always)]
    fn horner<F: Format>(x: F, coefficients: &[F], first: usize, step: usize) -> F {
        let terms = (coefficients.len() - first).div_ceil(step);
        let mut sum = coefficients[first + (terms - 1) * step];
        count_up!(k < terms - 1 => sum = fma(sum, x, coefficients[first + (terms - 2 - k) * step]));
        sum
    }
    if coefficients.len() < 9 {
        return horner(x, coefficients, 0, 1);
    }
    let high = fma(horner(x * x, coefficients, 3, 2), x, horner(x * x, coefficients, 2, 2));
    fma(fma(high, x, coefficients[1]), x, coefficients[0])
}

/// An integer, both as a float and, plus a bias, in the low bits of a word.
#[derive(Clone, Copy)]
struct Whole<F: Format> {
    value: F,
    biased: F::Word,
}

/// The integer nearest to `x * factor`: adding a large number pushes the fraction out.
#[inline(always)]
fn nearest<F: Format>(x: F, factor: f64, bias: u32) -> Whole<F> {
    let large = F::from_u64((3 << (F::FRACTION - 1)) + u64::from(bias));
    let sum = fma(x, constant(factor), large);
    Whole { value: sum - large, biased: bits(sum) }
}

/// The power of two whose exponent field is the low bits of `biased`.
#[inline(always)]
fn power_of_two<F: Format>(biased: F::Word) -> F {
    from_bits(Integer::shl(biased, F::FRACTION))
}

/// `x * 2^n` for an `n` that was biased twice. Two factors reach the subnormals and infinity.
#[inline(always)]
fn scale<F: Format>(x: F, n: Whole<F>) -> F {
    let half = Integer::shr(n.biased, 1);
    x * power_of_two(half) * power_of_two(Number::sub(n.biased, half))
}

/// Gives `(n, exact, low)` such that `x = n ln 2 + exact + n * low`.
#[inline(always)]
fn reduce_by_ln_2<F: Format>(x: F, bias: u32) -> (Whole<F>, F, F) {
    let (high, low) = split::<F>(LN_2);
    let n = nearest(x, LOG2_E, bias);
    (n, fma(n.value, -high, x), -low)
}

#[inline(always)]
fn exp_near_zero<F: Format>(r: F) -> F {
    let one = constant(1.0);
    fma(fma(polynomial(r, F::EXP), r, one), r, one)
}

#[inline(always)]
pub(super) fn exp<F: Format>(x: F) -> F {
    // Masked elements are common, and an underflow costs some CPUs a hundred cycles, so they never get that far.
    let vanishes = x < F::literal(-104.0, -746.0);
    let x = if vanishes { constant(0.0) } else { at_most(x, F::literal(89.0, 710.0)) };
    let (n, exact, low) = reduce_by_ln_2(x, 2 * F::BIAS);
    let result = scale(exp_near_zero(fma(n.value, low, exact)), n);
    if vanishes { constant(0.0) } else { result }
}

/// Whether `exp(x)` is a normal number.
#[inline(always)]
pub(super) fn is_moderate<F: Format>(x: F) -> bool {
    F::abs(x) < F::literal(86.0, 707.0)
}

#[inline(always)]
pub(super) fn moderate_exp<F: Format>(x: F) -> F {
    let (n, exact, low) = reduce_by_ln_2(x, 0);
    from_bits(Number::add(bits(exp_near_zero(fma(n.value, low, exact))), Integer::shl(n.biased, F::FRACTION)))
}

/// Stops far enough above the subnormals that no sum or product of it slows down.
#[inline(always)]
pub(super) fn exp_of_term<F: Format>(x: F) -> F {
    let least = F::literal(-80.0, -200.0);
    moderate_exp(if x > least { x } else { least })
}

#[inline(always)]
pub(super) fn exp2<F: Format>(x: F) -> F {
    let x = F::clamp(x, F::literal(-151.0, -1076.0), F::literal(128.0, 1024.0));
    let n = nearest(x, 1.0, 2 * F::BIAS);
    let r = x - n.value;
    scale(fma(polynomial(r, F::EXP2), r, constant(1.0)), n)
}

#[inline(always)]
pub(super) fn exp_m1<F: Format>(x: F) -> F {
    // Computes half the result, because 2^n itself may overflow where the result does not.
    let (n, exact, low) = reduce_by_ln_2(F::clamp(x, constant(-40.0), F::literal(89.0, 710.0)), F::BIAS - 1);
    let power: F = power_of_two(n.biased);
    let r = fma(n.value, low, exact);
    let rest = fma(r * r, polynomial(r, F::EXP), n.value * low);
    let half = fma(power, rest, fma(power, exact, power - constant(0.5)));
    if F::abs(x) < constant(1e-20) { x } else { half + half }
}

/// `ln(x) = exponent * ln 2 + head + tail`, where `head` is exact and `tail` at most a fifth of it.
struct Logarithm<F> {
    exponent: F,
    head: F,
    tail: F,
}

#[inline(always)]
fn logarithm<F: Format>(x: F) -> Logarithm<F> {
    let subnormal = x < F::literal(f32::MIN_POSITIVE, f64::MIN_POSITIVE);
    let mut parts = normal_logarithm(if subnormal { x * F::from_u64(1 << F::FRACTION) } else { x });
    parts.exponent = parts.exponent - if subnormal { F::from_u64(F::FRACTION.into()) } else { constant(0.0) };
    parts
}

#[inline(always)]
fn normal_logarithm<F: Format>(x: F) -> Logarithm<F> {
    let (one, root) = (constant::<F>(1.0), constant::<F>(FRAC_1_SQRT_2));
    let (large, bias) = (F::from_u64(1 << F::FRACTION), F::from_u64(F::BIAS.into()));
    // The offset makes the exponent step at √2, which centres the mantissa on 1.
    let shifted = Number::add(bits(x), Number::sub(bits(one), bits(root)));
    let exponent = from_bits::<F>(Bits::or(Integer::shr(shifted, F::FRACTION), bits(large))) - (large + bias);
    let fraction = Bits::and(shifted, Value::from_u64((1 << F::FRACTION) - 1));
    let mantissa: F = from_bits(Number::add(fraction, bits(root)));

    // ln(1 + f) = 2 atanh(s) with s = f / (2 + f), and 2s = f - sf.
    let head = mantissa - one;
    let s = head / (mantissa + one);
    Logarithm { exponent, head, tail: s * fma(s * s, polynomial(s * s, F::LN), -head) }
}

/// `result` where `x` is positive and finite, and otherwise what any logarithm of `x` is.
#[inline(always)]
fn where_positive<F: Format>(x: F, result: F) -> F {
    let (zero, nan) = (constant(0.0), constant(f64::NAN));
    let outside = if x == zero { F::LOWEST } else { nan };
    let inside = if x == F::HIGHEST { x } else { result };
    if x > zero { inside } else { outside }
}

#[inline(always)]
fn natural<F: Format>(Logarithm { exponent, head, tail }: Logarithm<F>) -> F {
    let (high, low) = split::<F>(LN_2);
    fma(exponent, high, head + fma(exponent, low, tail))
}

#[inline(always)]
pub(super) fn ln<F: Format>(x: F) -> F {
    where_positive(x, natural(logarithm(x)))
}

#[inline(always)]
pub(super) fn is_positive_normal<F: Format>(x: F) -> bool {
    let least = bits(F::literal(f32::MIN_POSITIVE, f64::MIN_POSITIVE));
    Number::sub(bits(x), least) < Number::sub(bits(F::HIGHEST), least)
}

#[inline(always)]
pub(super) fn normal_ln<F: Format>(x: F) -> F {
    natural(normal_logarithm(x))
}

#[inline(always)]
pub(super) fn ln_1p<F: Format>(x: F) -> F {
    let one = constant(1.0);
    let sum = one + x;
    let mut parts = normal_logarithm(sum);
    parts.tail = parts.tail + (x - (sum - one)) / sum;
    let result = where_positive(sum, natural(parts));
    if sum == one { x } else { result }
}

/// The logarithm to the base in which e and 2 have the given logarithms.
#[inline(always)]
fn in_base<F: Format>(x: F, of_e: (f64, f64), of_2: (f64, f64)) -> F {
    let Logarithm { exponent, head, tail } = logarithm(x);
    let ((e_high, e_low), (two_high, two_low)) = (split::<F>(of_e), split::<F>(of_2));
    let small = fma(tail, e_high, fma(head, e_low, exponent * two_low));
    where_positive(x, fma(exponent, two_high, fma(head, e_high, small)))
}

#[inline(always)]
pub(super) fn log2<F: Format>(x: F) -> F {
    in_base(x, (LOG2_E, 2.0355273740931033e-17), (1.0, 0.0))
}

#[inline(always)]
pub(super) fn log10<F: Format>(x: F) -> F {
    use std::f64::consts::{LOG10_2, LOG10_E};
    in_base(x, (LOG10_E, 1.098319650216765e-17), (LOG10_2, -2.8037281277851704e-18))
}

/// Whether three terms of π/2 are enough to reduce `x`.
#[inline(always)]
pub(super) fn is_small_angle<F: Format>(x: F) -> bool {
    F::abs(x) < F::literal(1e5, 1e12)
}

/// `sin(x + quarters * π/2)`.
#[inline(always)]
fn turned_sine<F: Format>(x: F, quarters: u32) -> F {
    let first = F::literal(std::f32::consts::FRAC_PI_2, std::f64::consts::FRAC_PI_2);
    let second = F::literal(-4.371139e-8, 6.123233995736766e-17);
    let third = F::literal(-1.7151245e-15, -1.4973849048591698e-33);
    let n = nearest(x, FRAC_2_PI, quarters);
    let exact = fma(n.value, -first, x);
    // Not fused, so that `exact - r` is exact even where the two terms nearly cancel.
    let r = exact - n.value * second;
    let rest = fma(n.value, -third, fma(n.value, -second, exact - r));

    let square = r * r;
    let sine = r + fma(square, fma(r, polynomial(square, F::SIN), rest * constant(-0.5)), rest);
    let cosine = fma(square, polynomial(square, F::COS), -(r * rest)) + constant(1.0);
    let odd = Bits::and(n.biased, Value::from_u64(1)) != Value::from_u64(0);
    let second_half_turn = from_bits(Integer::shl(n.biased, 8 * size_of::<F>() as u32 - 2));
    flip_sign(if odd { cosine } else { sine }, second_half_turn)
}

/// Negates `x` if the sign bit of `by` is set.
#[inline(always)]
fn flip_sign<F: Format>(x: F, by: F) -> F {
    from_bits(Bits::xor(bits(x), Bits::and(bits(by), bits(constant::<F>(-0.0)))))
}

#[inline(always)]
pub(super) fn sin<F: Format>(x: F) -> F {
    flip_sign(turned_sine(F::abs(x), 0), x)
}

#[inline(always)]
pub(super) fn cos<F: Format>(x: F) -> F {
    turned_sine(x, 1)
}

#[inline(always)]
pub(super) fn tanh<F: Format>(x: F) -> F {
    let (one, a) = (constant::<F>(1.0), at_most(F::abs(x), constant(20.0)));
    let near = fma(a * (a * a), polynomial(a * a, F::TANH), a);
    let (n, exact, low) = reduce_by_ln_2(a + a, F::BIAS);
    let far = one - (one + one) / fma(exp_near_zero(fma(n.value, low, exact)), power_of_two(n.biased), one);
    F::copysign(if a < constant(0.625) { near } else { far }, x)
}

#[inline(always)]
pub(super) fn sigmoid<F: Format>(x: F) -> F {
    let (one, small) = (constant::<F>(1.0), exp(-F::abs(x)));
    let numerator = if x < constant(0.0) { small } else { one };
    // A step of refinement divides by the exact `1 + small`, not by its rounded value.
    let denominator = one + small;
    let inverse = one / denominator;
    let quotient = numerator * inverse;
    let remainder = fma(quotient, denominator - one - small, fma(-quotient, denominator, numerator));
    fma(remainder, inverse, quotient)
}

#[inline(always)]
pub(super) fn erf<F: Format>(x: F) -> F {
    let (one, seam) = (constant::<F>(1.0), constant::<F>(0.875));
    let a = at_most(F::abs(x), F::literal(4.0, 6.0));
    let near = fma(a, polynomial(a * a, F::ERF), a);
    let exponent = polynomial(a - seam, F::ERF_TAIL);
    let n = nearest(exponent, 1.0, F::BIAS);
    let r = exponent - n.value;
    let far = fma(-fma(polynomial(r, F::ROUGH_EXP2), r, one), power_of_two(n.biased), one);
    F::copysign(if a < seam { near } else { far }, x)
}

#[inline(always)]
pub(super) fn erfc<F: Format>(x: F) -> F {
    let two = constant::<F>(2.0);
    let a = at_most(F::abs(x), F::literal(10.25, 27.5));
    let factor = polynomial((a - two) / (a + two), F::ERFC) / (a + constant(0.5));
    // The exponential would magnify the rounding of a² hundreds of times, so that is carried along.
    let square = a * a;
    let (n, exact, low) = reduce_by_ln_2(-square, 2 * F::BIAS);
    let r = exact + fma(n.value, low, fma(-a, a, square));
    let tail = scale(fma(factor * r, fma(polynomial(r, F::EXP), r, constant(1.0)), factor), n);
    if x < constant(0.0) { two - tail } else { tail }
}
