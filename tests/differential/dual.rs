//! The reference for derivatives: dual numbers, which carry a slope forwards beside each value. The compiler works
//! backwards, so the two share no method.
//!
//! A slope that meets an infinity or a NaN is lost, and the gradient may then be anything. Only a choice or an index
//! that leaves such an element out must not be affected by it.

use crate::elementwise::{self, corners};
use crate::number::{Num, Ty};
use crate::reduce;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

/// Everything within `doubt` of `middle`. It is lost if that is NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slope {
    middle: f64,
    doubt: f64,
}

impl Slope {
    pub const ONE: Slope = Slope { middle: 1.0, doubt: 0.0 };
    const LOST: Slope = Slope { middle: f64::NAN, doubt: 0.0 };

    /// Adds one term of the chain rule. The doubt also covers the same sum, rounded in any other order.
    fn plus(self, ty: Ty, partial: Num, operand: Num) -> Slope {
        let Num::Dual(_, slope) = operand else { return self };
        // A gradient of a 16-bit type is rounded to it.
        if ty.is_half() || !is_moderate(operand) || !is_moderate(partial) {
            return Slope::LOST;
        }
        let [low, high] = partial.ends();
        let factor = (low + high) / 2.0;
        let error = (high - low) / 2.0 + 32.0 * ty.precision().0 * (factor.abs() + 1.0);
        let doubt = factor.abs() * slope.doubt + error * (slope.middle.abs() + slope.doubt);
        Slope { middle: self.middle + factor * slope.middle, doubt: self.doubt + doubt }
    }

    pub fn beside(self, value: Num) -> Num {
        let Num::Real(low, high) = value else { return value };
        Num::Dual([low, high], if is_moderate(value) { self } else { Slope::LOST })
    }
}

/// Whether products of a few such numbers stay in range.
fn is_moderate(x: Num) -> bool {
    matches!(x.value(), Num::Real(low, high) if low.abs().max(high.abs()) < 1e9)
}

pub fn any(xs: &[Num]) -> bool {
    xs.iter().any(|x| matches!(x, Num::Dual(..)))
}

pub fn values(xs: &[Num]) -> Vec<Num> {
    xs.iter().map(|x| x.value()).collect()
}

/// What the gradient may be, by the element whose slope was set to one.
pub fn derivative(result: Num) -> Num {
    match result {
        Num::Real(..) => Num::EITHER_ZERO,
        Num::Dual(_, Slope { middle, doubt }) if (middle + doubt).abs() < 1e18 => {
            Num::spanning([middle - doubt, middle + doubt])
        }
        _ => Num::Unknown,
    }
}

/// `value`, with the slope that it gets from `operands`. `partial` is its derivative by each of those.
pub fn chained(ty: Ty, value: Num, operands: &[Num], partial: impl Fn(usize) -> Num) -> Num {
    let mut varying = (0..operands.len()).filter(|&k| any(&operands[k..=k])).peekable();
    if !matches!(value, Num::Real(..)) || varying.peek().is_none() {
        return value;
    }
    varying.fold(Slope::default(), |slope, k| slope.plus(ty, partial(k), operands[k])).beside(value)
}

pub fn apply(op: &str, ty: Ty, args: &[Num]) -> Num {
    let values = values(args);
    let value = elementwise::apply(op, ty, &values);
    if matches!(op, "signum" | "floor" | "ceil" | "round" | "round_ties_even" | "trunc" | "div_euclid") {
        return value;
    }
    chained(ty, value, args, |k| {
        let Num::Real(low, high) =
            Num::spanning(corners(&values).into_iter().map(|at| partials(op, at).get(k).copied().unwrap_or(1.0)))
        else {
            return Num::Unknown;
        };
        // A partial derivative may turn between the corners.
        let width = |x: &Num| if let Num::Real(low, high) = x { high - low } else { 0.0 };
        let turning = values.iter().map(|x| width(x).powi(2)).sum::<f64>() * (1.0 + high.abs());
        Num::Real(low - turning, high + turning)
    })
}

/// By the first two operands. Only `mul_add` has a third that varies.
fn partials(op: &str, [a, b, c]: [f64; 3]) -> [f64; 2] {
    let above = |a: f64, b: f64| if a == b { 0.5 } else { ((a - b).signum() + 1.0) / 2.0 };
    let sign = if a == 0.0 { 0.0 } else { a.signum() };
    match op {
        "+" => [1.0, 1.0],
        "-" => [1.0, -1.0],
        "*" | "mul_add" => [b, a],
        "/" => [1.0 / b, -a / (b * b)],
        "%" => [1.0, ((a % b - a) / b).round()],
        "rem_euclid" => [1.0, ((a.rem_euclid(b) - a) / b).round()],
        "copysign" => [sign * b.signum(), 0.0],
        "max" | "maximum" => [above(a, b), above(b, a)],
        "min" | "minimum" => [above(b, a), above(a, b)],
        "clamp" => [above(a, b) * above(c, a.max(b)), 0.0],
        "powi" | "powf" if b == 0.0 => [0.0, a.ln()],
        "powi" | "powf" => [b * a.powf(b - 1.0), a.powf(b) * a.ln()],
        "hypot" if [a, b] == [0.0; 2] => [0.0; 2],
        "hypot" => [a / a.hypot(b), b / a.hypot(b)],
        "atan2" => [b / (a * a + b * b), -a / (a * a + b * b)],
        "abs" => [sign, 0.0],
        _ => [derivative_of(op, a), 0.0],
    }
}

fn derivative_of(op: &str, a: f64) -> f64 {
    match op {
        "neg" => -1.0,
        "fract" => 1.0,
        "recip" => -a.powi(-2),
        "sqrt" => 0.5 * a.powf(-0.5),
        "rsqrt" => -0.5 * a.powf(-1.5),
        "cbrt" => a.cbrt().powi(-2) / 3.0,
        "exp" | "exp_m1" => a.exp(),
        "exp2" => LN_2 * a.exp2(),
        "ln" => 1.0 / a,
        "log2" => 1.0 / (LN_2 * a),
        "log10" => 1.0 / (LN_10 * a),
        "ln_1p" => 1.0 / (1.0 + a),
        "sin" => a.cos(),
        "cos" => -a.sin(),
        "tan" => a.cos().powi(-2),
        "asin" => (1.0 - a * a).powf(-0.5),
        "acos" => -(1.0 - a * a).powf(-0.5),
        "atan" => 1.0 / (1.0 + a * a),
        "sinh" => a.cosh(),
        "cosh" => a.sinh(),
        "tanh" => a.cosh().powi(-2),
        "asinh" => (a * a + 1.0).powf(-0.5),
        "acosh" => (a * a - 1.0).powf(-0.5),
        "atanh" => 1.0 / (1.0 - a * a),
        "erf" => FRAC_2_SQRT_PI * (-a * a).exp(),
        "erfc" => -FRAC_2_SQRT_PI * (-a * a).exp(),
        "sigmoid" => 0.25 * (a / 2.0).cosh().powi(-2),
        _ => panic!("`{op}` has no derivative"),
    }
}

/// Each of `totals` is the sum of `xs` up to its own place.
pub fn running_sums(ty: Ty, xs: &[Num], totals: Vec<Num>) -> Vec<Num> {
    let first = xs.iter().position(|x| any(&[*x])).unwrap_or(xs.len());
    let mut slope = Slope::default();
    let add = |(k, total): (usize, Num)| {
        slope = slope.plus(ty, Num::exactly(1.0), xs[k]);
        if k < first { total } else { slope.beside(total) }
    };
    totals.into_iter().enumerate().map(add).collect()
}

pub fn reduce(op: &str, ty: Ty, xs: &[Num]) -> Num {
    let values = values(xs);
    let value = reduce::reduce(op, ty, &values);
    if !is_moderate(value) || !values.iter().all(|x| is_moderate(*x)) {
        return Slope::LOST.beside(value);
    }
    let of = |op, args: &[Num]| elementwise::apply(op, ty, args);
    let count = |less: bool| ty.number(xs.len() as i64 - i64::from(less));
    match op {
        "sum" => chained(ty, value, xs, |_| ty.number(1)),
        "mean" => chained(ty, value, xs, |_| of("recip", &[count(false)])),
        "prod" => match xs.iter().fold(ty.number(1), |product, x| of("*", &[product, *x])) {
            Num::Dual(_, slope) => slope.beside(value),
            _ => Slope::LOST.beside(value),
        },
        "min" | "max" => {
            let may_lead = |x: &Num| of(if op == "min" { ">" } else { "<" }, &[*x, value]) != Num::truth(true);
            let leaders = Vec::from_iter(values.iter().copied().filter(may_lead));
            let is_settled = leaders.len() == 1 || leaders.iter().all(|x| x.is_sharp());
            let share = if is_settled { Num::exactly(1.0 / leaders.len() as f64) } else { Num::Unknown };
            chained(ty, value, xs, |k| if may_lead(&values[k]) { share } else { ty.number(0) })
        }
        "norm" if values.iter().all(|x| x.ends() == [0.0; 2]) => chained(ty, value, xs, |_| ty.number(0)),
        "norm" => chained(ty, value, xs, |k| of("/", &[values[k], value])),
        "logsumexp" => chained(ty, value, xs, |k| of("exp", &[of("-", &[values[k], value])])),
        _ => {
            let largest = values.iter().map(|x| x.ends()[0].abs()).fold(0.0, f64::max);
            let Num::Real(low, high) = reduce::reduce("mean", ty, &values) else { return Slope::LOST.beside(value) };
            let mean = ty.around(low, high, 32.0 * ty.precision().0 * largest);
            let scale = if op.ends_with("var") { Num::exactly(0.5) } else { value };
            let divisor = of("*", &[scale, count(op.starts_with("sample"))]);
            chained(ty, value, xs, |k| of("/", &[of("-", &[values[k], mean]), divisor]))
        }
    }
}
