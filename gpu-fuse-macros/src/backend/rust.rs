//! Prints scalar expressions as Rust, for the host's code and for the CPU's kernel.
//!
//! Every call is by path. With method syntax, a trait in the user's scope could win over the runtime's own method.

use crate::ops::{Elementwise, Form, Literal, Prim, Typing};
use crate::text::list;
use crate::types::{Kind, Ty};

/// `runtime` is the name of the runtime's hidden module, and `stored` is `ty`, as they are written where the text goes.
pub fn literal(literal: &Literal, ty: Ty, stored: &str, runtime: &str) -> String {
    let (single, double) = literal.floats();
    match literal {
        Literal::Int(value) if ty == Ty::Bool => (*value != 0).to_string(),
        Literal::Int(value) if ty.is_complex() => {
            format!("{runtime}::Pair::<{runtime}::Compute<{}>>::whole({value})", ty.real())
        }
        Literal::Int(value) if matches!(ty, Ty::Generic(_)) => {
            let suffix = if *value < 0 { "i64" } else { "u64" };
            format!("{runtime}::Value::cast::<{runtime}::Compute<{stored}>>({value}{suffix})")
        }
        Literal::Int(value) => format!("({value}{})", ty.computed()),
        Literal::Float(_) if ty.computed() == Ty::F32 => format!("({single:?}f32)"),
        Literal::Float(_) if ty == Ty::F64 => format!("({double:?}f64)"),
        Literal::Float(_) => {
            let single =
                if single.is_finite() { format!("{single:?}") } else { format!("{:?} / 0.0", single.signum()) };
            format!("<{runtime}::Compute<{stored}> as {runtime}::Real>::literal({single}, {double:?})")
        }
    }
}

/// The traits that give a type of `kind` its operations and its reductions.
pub fn bounds(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::FLOAT => &["ReducibleReal"],
        Kind::NUMBER => &["ReducibleNumber"],
        Kind::INTEGER => &["Integer", "ReducibleNumber"],
        Kind::BOOL | Kind::BITS => &["Bits", "ReducibleValue"],
        Kind::STORABLE => &["Value"],
        _ => &["ReducibleValue"],
    }
}

/// `stored` is the type of the result.
pub fn elementwise(operation: Elementwise, operands: &[String], stored: &str, runtime: &str) -> String {
    match operation {
        Elementwise::Select => format!("if {} {{ {} }} else {{ {} }}", operands[0], operands[1], operands[2]),
        Elementwise::Cast => format!("{runtime}::Value::cast({})", operands[0]),
        Elementwise::Round => format!("<{stored} as {runtime}::Stored>::convert({})", operands[0]),
        Elementwise::Apply(prim) if prim.row().typing == Typing::Chosen => {
            format!("{runtime}::{}::<{stored}>({})", prim.row().name, list(operands))
        }
        Elementwise::Apply(Prim::Complex) => format!("{runtime}::Pair::complex({})", list(operands)),
        Elementwise::Apply(prim) => match prim.comparison() {
            Some(symbol) => format!("({}) {symbol} ({})", operands[0], operands[1]),
            None => format!("{runtime}::{}::{}({})", prim.row().kind.trait_name(), prim.row().name, list(operands)),
        },
    }
}

/// The operation as one of Rust's own, where that means the same. An unoptimised build does those without a call.
/// `from` is the type of the first operand.
pub fn operator(operation: Elementwise, operands: &[String], from: Ty, to: Ty) -> Option<String> {
    if [from, to].iter().any(|ty| matches!(ty, Ty::Generic(_) | Ty::Complex(_))) {
        return None;
    }
    // The runtime's cast of a float to an integer vectorises, and Rust's does not.
    if operation == Elementwise::Cast && from != Ty::Bool && to != Ty::Bool && (to.is_float() || !from.is_float()) {
        return Some(format!("{} as {}", operands[0], to.computed()));
    }
    let Elementwise::Apply(prim) = operation else { return None };
    match (prim.row().form, operands) {
        // Integers must wrap.
        _ if !from.is_float() && prim.row().kind != Kind::BITS => None,
        (Form::Operator(symbol), [a]) => Some(format!("{symbol}{a}")),
        (Form::Operator(symbol), [a, b]) => Some(format!("{a} {symbol} {b}")),
        _ => None,
    }
}
