//! The reference for reductions. A result is exact if every order of evaluation gives it, and else an interval.

use crate::dual;
use crate::elementwise::apply;
use crate::number::{Fault, Num, Ty};

// The generator draws names from these lists. One that is repeated is drawn more often.
pub const ON_NUMBERS: &str = "sum sum sum prod min max";
pub const ON_FLOATS: &str = "mean mean norm logsumexp var std sample_var sample_std";
pub const ON_MASKS: &str = "any all";
pub const COUNTS: &str = "count_true";
pub const POSITIONS: &str = "argmin argmax";

/// The result's type, if `op` is a reduction.
pub fn result_type(op: &str, ty: Ty) -> Option<Ty> {
    let lists = [(ON_NUMBERS, ty), (ON_FLOATS, ty), (ON_MASKS, Ty::Bool), (COUNTS, Ty::Usize), (POSITIONS, Ty::Usize)];
    lists.into_iter().find_map(|(names, result)| names.split(' ').any(|name| name == op).then_some(result))
}

pub fn reduce(op: &str, ty: Ty, xs: &[Num]) -> Num {
    let fold = |op, ty, first| xs.iter().fold(first, |total, x| apply(op, ty, &[total, *x]));
    if let Some(taint) = Num::taint(xs) {
        return taint;
    }
    match op {
        _ if dual::any(xs) => dual::reduce(op, ty, xs),
        "min" | "max" | "argmin" | "argmax" if xs.is_empty() => Num::Fault(Fault::Empty),
        "min" => fold("minimum", ty, xs[0]),
        "max" => fold("maximum", ty, xs[0]),
        "argmin" => position("<", ty, xs),
        "argmax" => position(">", ty, xs),
        "any" => fold("|", ty, Num::truth(false)),
        "all" => fold("&", ty, Num::truth(true)),
        "count_true" => fold("+", Ty::Usize, Num::Int(0)),
        "sum" => running_sums(ty, xs).pop().unwrap_or(ty.number(0)),
        "prod" if !ty.is_float() => fold("*", ty, Num::Int(1)),
        _ if xs.iter().any(|x| x.is_nan()) => Num::exactly(f64::NAN),
        "prod" => product(ty, xs),
        "mean" => apply("/", ty, &[reduce("sum", ty, xs), ty.number(xs.len() as i64)]),
        "norm" | "logsumexp" | "var" | "std" | "sample_var" | "sample_std" => statistic(op, ty, xs),
        _ => panic!("`{op}` has no reference"),
    }
}

fn position(beats: &str, ty: Ty, xs: &[Num]) -> Num {
    if let Some(nan) = xs.iter().position(|x| x.is_nan()) {
        return Num::Int(nan as i128);
    }
    let mut best = 0;
    for i in 1..xs.len() {
        match apply(beats, ty, &[xs[i], xs[best]]) {
            Num::Int(0) => {}
            Num::Int(_) => best = i,
            unknown => return unknown,
        }
    }
    Num::Int(best as i128)
}

/// The value of the lowest bit that is set in `x`, or less.
fn quantum(x: f64) -> f64 {
    let (fraction, exponent) = libm::frexp(x);
    let digits = (fraction.abs() * 2f64.powi(53)) as u64;
    if x == 0.0 { f64::INFINITY } else { libm::ldexp(1.0, exponent - 53 + digits.trailing_zeros() as i32) }
}

pub fn running_sums(ty: Ty, xs: &[Num]) -> Vec<Num> {
    if dual::any(xs) {
        return dual::running_sums(ty, xs, running_sums(ty, &dual::values(xs)));
    }
    let (epsilon, _, greatest) = ty.precision();
    // The sum of the integers, or of what is not finite.
    let mut plain = ty.number(0);
    let (mut low, mut high, mut magnitude, mut unit) = (0.0, 0.0, 0.0, f64::INFINITY);
    let add = |(count, &x): (usize, &Num)| {
        match x {
            Num::Real(a, b) if a.is_finite() => {
                (low, high, magnitude) = (low + a, high + b, magnitude + a.abs().max(b.abs()));
                unit = if a == b { unit.min(quantum(a)) } else { 0.0 };
            }
            _ => plain = apply("+", ty, &[plain, x]),
        }
        match plain {
            Num::Real(..) if magnitude > greatest / 2.0 => Num::Unknown,
            Num::Real(0.0, _) if magnitude * epsilon >= unit => {
                ty.around(low, high, magnitude * (32.0 * epsilon + count as f64 * f64::EPSILON))
            }
            Num::Real(0.0, _) if low == 0.0 => Num::EITHER_ZERO,
            Num::Real(0.0, _) => Num::exactly(low),
            _ => plain,
        }
    };
    xs.iter().enumerate().map(add).collect()
}

fn product(ty: Ty, xs: &[Num]) -> Num {
    let (epsilon, tiny, _) = ty.precision();
    let ordinary = || xs.iter().flat_map(|x| x.ends().into_iter().take(1)).filter(|x| x.is_finite() && *x != 0.0);
    // In some order, a partial product would overflow or underflow.
    if ordinary().map(|x| x.abs().log2().abs()).sum::<f64>() > -tiny.log2() - 2.0 {
        return Num::Unknown;
    }
    let digits: f64 = ordinary().map(|x| x.abs() / quantum(x)).product();
    match xs.iter().fold(ty.number(1), |total, x| apply("*", ty, &[total, *x])) {
        Num::Real(low, high) if digits * epsilon > 1.0 || low < high => {
            ty.around(low, high, 2.0 * xs.len() as f64 * epsilon * low.abs().max(high.abs()))
        }
        exact => exact,
    }
}

/// `norm`, `logsumexp` and the spreads, of elements that are not NaN.
fn statistic(op: &str, ty: Ty, xs: &[Num]) -> Num {
    let (epsilon, tiny, greatest) = ty.precision();
    let count = xs.len() as f64;
    let relative = 32.0 * epsilon + count * f64::EPSILON;
    let values = || xs.iter().map(|x| x.ends()[0]);
    let doubt = xs.iter().map(|x| x.ends()[1] - x.ends()[0]).fold(0.0, f64::max);
    if op == "norm" {
        let norm = values().fold(0.0, f64::hypot);
        return ty.around(norm, norm, norm * relative + doubt * count.sqrt() + tiny);
    }
    if op == "logsumexp" {
        let top = values().fold(f64::NEG_INFINITY, f64::max);
        let total = if top.is_finite() { top + values().map(|x| (x - top).exp()).sum::<f64>().ln() } else { top };
        return ty.around(total, total, (top.abs() + 8.0) * relative + doubt);
    }
    let divisor = count - f64::from(op.starts_with("sample"));
    if divisor <= 0.0 || values().any(f64::is_infinite) {
        return Num::exactly(f64::NAN);
    }
    if values().any(|x| x.abs() * count > greatest.sqrt() / 4.0) {
        return Num::Unknown;
    }
    let shifted = || values().map(|x| x - xs[0].ends()[0]);
    let mean = shifted().sum::<f64>() / count;
    let spread = (shifted().map(|x| (x - mean).powi(2)).sum::<f64>() / divisor).sqrt();
    let error = spread * relative + 2.0 * doubt + tiny.sqrt();
    let power = if op.ends_with("var") { 2 } else { 1 };
    ty.around((spread - error).max(0.0).powi(power), (spread + error).powi(power), 0.0)
}
