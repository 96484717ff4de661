//! The reference for operations on single elements. Rust's own operation is tried on the ends of each interval.

use crate::dual;
use crate::number::{Fault, Num, Ty};

const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

pub fn result_type(op: &str, ty: Ty) -> Ty {
    match op {
        "count_ones" | "leading_zeros" | "trailing_zeros" | "to_bits" => Ty::U32,
        "f32::from_bits" => Ty::F32,
        _ if COMPARISONS.contains(&op) || op.starts_with("is_") => Ty::Bool,
        _ => ty,
    }
}

pub fn divides(op: &str) -> bool {
    matches!(op, "/" | "%" | "div_euclid" | "rem_euclid")
}

/// `ty` is the type of the first argument.
pub fn apply(op: &str, ty: Ty, args: &[Num]) -> Num {
    match (Num::taint(args), args) {
        (Some(taint), _) => taint,
        _ if dual::any(args) => dual::apply(op, ty, args),
        (_, &[Num::Int(bits)]) if op == "f32::from_bits" => Ty::F32.decode(bits as u64),
        // A NaN may have any bits.
        (_, &[x @ Num::Real(low, high)]) if op == "to_bits" => match low.to_bits() == high.to_bits() && !x.is_nan() {
            true => Num::Int(Ty::F32.encode(x).into()),
            false => Num::Unknown,
        },
        (_, &[Num::Int(a)]) => integer(op, ty, a, 0, 0),
        (_, &[Num::Int(a), Num::Int(b)]) => integer(op, ty, a, b, 0),
        (_, &[Num::Int(a), Num::Int(b), Num::Int(c)]) => integer(op, ty, a, b, c),
        _ if result_type(op, ty) == Ty::Bool => predicate(op, args),
        _ => float(op, ty, args),
    }
}

/// `rounds` is whether the language promises that a cast to a storage type rounds this value.
pub fn cast(x: Num, to: Ty, rounds: bool) -> Num {
    let wide = match x {
        Num::Dual(..) => return dual::chained(to, cast(x.value(), to, rounds), &[x], |_| Num::exactly(1.0)),
        Num::Int(x) if to == Ty::F64 => Num::exactly(x as f64),
        Num::Int(x) if to.is_float() => Num::exactly((x as f32).into()),
        Num::Int(x) => to.wrap(x),
        Num::Real(low, high) if to.is_float() => Num::spanning([to.round(low), to.round(high)]),
        Num::Real(low, high) => {
            let (least, most) = to.limits();
            agreed([low, high].map(|x| Num::Int((x as i128).clamp(least, most))))
        }
        _ => x,
    };
    match (wide, to.stored(wide)) {
        (Num::Real(a, b), Num::Real(c, d)) if !rounds => Num::spanning([a, b, c, d]),
        (_, stored) => stored,
    }
}

fn agreed(answers: impl IntoIterator<Item = Num>) -> Num {
    answers.into_iter().reduce(|a, b| if a == b { a } else { Num::Unknown }).unwrap()
}

fn compare<T: PartialOrd>(op: &str, a: T, b: T) -> bool {
    let answers = [a < b, a <= b, a > b, a >= b, a == b, a != b];
    answers[COMPARISONS.iter().position(|name| *name == op).unwrap_or_else(|| panic!("no operation `{op}`"))]
}

fn integer(op: &str, ty: Ty, a: i128, b: i128, c: i128) -> Num {
    let shift = b as u32 % ty.width();
    let (bits, width) = (u128::from(ty.encode(Num::Int(a))), ty.width());
    ty.wrap(match op {
        _ if b == 0 && divides(op) => return Num::Fault(Fault::DivisionByZero),
        "+" | "wrapping_add" => a + b,
        "-" | "wrapping_sub" => a - b,
        "*" | "wrapping_mul" => a.wrapping_mul(b),
        "rotate_left" => (bits << shift | bits >> (width - shift)) as i128,
        "rotate_right" => (bits >> shift | bits << (width - shift)) as i128,
        "count_ones" => bits.count_ones().into(),
        "leading_zeros" => (bits.leading_zeros() + width - u128::BITS).into(),
        "trailing_zeros" => bits.trailing_zeros().min(width).into(),
        "/" => a / b,
        "%" => a % b,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => a << shift,
        ">>" => a >> shift,
        "neg" | "wrapping_neg" => -a,
        "!" => !a,
        "abs" => a.abs(),
        "signum" => a.signum(),
        "pow" => a.wrapping_pow(b as u32),
        "min" | "minimum" => a.min(b),
        "max" | "maximum" => a.max(b),
        "clamp" => a.clamp(b, c),
        "div_euclid" => a.div_euclid(b),
        "rem_euclid" => a.rem_euclid(b),
        _ => compare(op, a, b).into(),
    })
}

/// Every combination of the arguments' ends, and of the zeros between them, where functions turn or jump.
pub fn corners(args: &[Num]) -> Vec<[f64; 3]> {
    let mut corners = vec![[0.0; 3]];
    for (k, arg) in args.iter().enumerate() {
        let [low, high] = if let Num::Int(x) = *arg { [x as f64; 2] } else { arg.ends() };
        corners.iter_mut().for_each(|corner| corner[k] = low);
        if low.to_bits() != high.to_bits() {
            let count = corners.len();
            for x in [high, -0.0, 0.0].into_iter().filter(|x| Num::Real(low, high).admits(Num::exactly(*x))) {
                corners.extend_from_within(..count);
                corners.iter_mut().rev().take(count).for_each(|corner| corner[k] = x);
            }
        }
    }
    corners
}

fn predicate(op: &str, args: &[Num]) -> Num {
    if let [Num::Real(a, b), Num::Real(c, d)] = *args
        && (a <= d && c <= b && (a < b || c < d))
    {
        return Num::Unknown;
    }
    agreed(corners(args).into_iter().map(|[a, b, _]| {
        Num::truth(match op {
            "is_nan" => a.is_nan(),
            "is_finite" => a.is_finite(),
            "is_infinite" => a.is_infinite(),
            _ => compare(op, a, b),
        })
    }))
}

fn float(op: &str, ty: Ty, args: &[Num]) -> Num {
    let corners = corners(args);
    let sharp = args.iter().all(|x| x.is_sharp());
    match op {
        "%" | "rem_euclid" | "div_euclid" | "fract" | "tan" | "powf" if !sharp => return Num::Unknown,
        "copysign" if args[1].is_nan() => return Num::Unknown,
        _ => {}
    }
    let exact = |x: &[f64; 3]| if ty == Ty::F64 { exact_f64(op, *x) } else { exact_f32(op, x.map(|x| x as f32)) };
    if exact(&corners[0]).is_some() {
        let ties = matches!(op, "min" | "max" | "minimum" | "maximum") && corners.iter().any(|x| x[..2] == [0.0; 2]);
        let zeros = if ties { &[-0.0, 0.0][..] } else { &[] };
        return Num::spanning(corners.iter().filter_map(exact).chain(zeros.iter().copied()));
    }
    let result = Num::spanning(corners.iter().map(|x| approximate(op, x[0], x[1])));
    let Num::Real(low, high) = result else { return result };
    let [from, to] = args[0].ends();
    let turning = if matches!(op, "sin" | "cos") && !sharp { (to - from).powi(2) } else { 0.0 };
    let (epsilon, tiny, _) = ty.precision();
    ty.around(low, high, 8.0 * epsilon * low.abs().max(high.abs()) + tiny + turning)
}

macro_rules! exact {
    ($name:ident, $float:ty) => {
        /// The operations that have one right answer.
        fn $name(op: &str, [a, b, c]: [$float; 3]) -> Option<f64> {
            Some(f64::from(match op {
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                "/" => a / b,
                "%" => a % b,
                "neg" => -a,
                "abs" => a.abs(),
                "signum" => a.signum(),
                "copysign" => a.copysign(b),
                "floor" => a.floor(),
                "ceil" => a.ceil(),
                "round" => a.round(),
                "round_ties_even" => a.round_ties_even(),
                "trunc" => a.trunc(),
                "fract" => a.fract(),
                "recip" => a.recip(),
                "sqrt" => a.sqrt(),
                "mul_add" => a.mul_add(b, c),
                "clamp" => a.clamp(b, c),
                "rem_euclid" => a.rem_euclid(b),
                "div_euclid" => a.div_euclid(b),
                "minimum" | "maximum" if a.is_nan() || b.is_nan() => <$float>::NAN,
                "min" | "minimum" => a.min(b),
                "max" | "maximum" => a.max(b),
                "powi" => {
                    let power = [1.0, a, a * a, a * a * a][b.abs() as usize];
                    if b < 0.0 { power.recip() } else { power }
                }
                _ => return None,
            }))
        }
    };
}

exact!(exact_f32, f32);
exact!(exact_f64, f64);

fn approximate(op: &str, a: f64, b: f64) -> f64 {
    match op {
        "rsqrt" => a.sqrt().recip(),
        "cbrt" => a.cbrt(),
        "exp" => a.exp(),
        "exp2" => a.exp2(),
        "exp_m1" => a.exp_m1(),
        "ln" => a.ln(),
        "log2" => a.log2(),
        "log10" => a.log10(),
        "ln_1p" => a.ln_1p(),
        "powf" => a.powf(b),
        "hypot" => a.hypot(b),
        "sin" => a.sin(),
        "cos" => a.cos(),
        "tan" => a.tan(),
        "asin" => a.asin(),
        "acos" => a.acos(),
        "atan" => a.atan(),
        "atan2" => a.atan2(b),
        "sinh" => a.sinh(),
        "cosh" => a.cosh(),
        "tanh" => a.tanh(),
        "asinh" => libm::asinh(a),
        "acosh" if a < 1.0 => f64::NAN,
        "acosh" => libm::acosh(a),
        "atanh" => libm::atanh(a),
        "erf" => libm::erf(a),
        "erfc" => libm::erfc(a),
        "sigmoid" => (1.0 + (-a).exp()).recip(),
        _ => panic!("no operation `{op}`"),
    }
}
