//! Scalar expressions in Rust, as the host's code and the CPU's kernel both print them.

use super::list;
use crate::graph::{Literal, Node, Op};
use crate::types::Ty;

/// A literal's value in each type.
pub fn floats(digits: &str) -> (f32, f64) {
    (digits.parse().expect("the tracer parsed it"), digits.parse().expect("the tracer parsed it"))
}

/// `stored` is the node's type as it is written where the text goes.
pub fn expression(node: &Node, args: &[String], stored: &str) -> String {
    match &node.op {
        Op::Unit => "1usize".into(),
        Op::Literal(Literal::Int(value)) => match node.ty {
            Ty::Bool => (*value != 0).to_string(),
            Ty::Generic(_) => {
                let suffix = if *value < 0 { "i64" } else { "u64" };
                format!("__fuse::Value::cast::<__fuse::Compute<{stored}>>({value}{suffix})")
            }
            ty => format!("({value}{})", ty.computed()),
        },
        Op::Literal(Literal::Float(digits)) => {
            let (single, double) = floats(digits);
            let infinite = format!("{:?} / 0.0", single.signum());
            match node.ty.computed() {
                Ty::F32 => format!("({single:?}f32)"),
                Ty::F64 => format!("({double:?}f64)"),
                _ => {
                    let single = if single.is_finite() { format!("{single:?}") } else { infinite };
                    format!("<__fuse::Compute<{stored}> as __fuse::Real>::literal({single}, {double:?})")
                }
            }
        }
        Op::Select => format!("if {} {{ {} }} else {{ {} }}", args[0], args[1], args[2]),
        Op::Cast => format!("__fuse::Value::cast({})", args[0]),
        Op::Round => format!("<{stored} as __fuse::Stored>::convert({})", args[0]),
        Op::Apply(prim) => match prim.comparison() {
            Some(symbol) => format!("({}) {symbol} ({})", args[0], args[1]),
            None => format!("__fuse::{}::{}({})", prim.row().kind.trait_name(), prim.row().name, list(args)),
        },
        _ => unreachable!("only literals and elementwise nodes are expressions"),
    }
}
