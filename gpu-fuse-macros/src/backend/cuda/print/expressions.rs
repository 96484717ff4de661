//! Prints scalar expressions as CUDA C++.

use super::Printer;
use crate::backend::computed;
use crate::loop_ir::{ExprId, Op};
use crate::ops::{Elementwise, Form, Literal, Prim, Typing};
use crate::text::list;
use crate::types::{Kind, Ty};

impl Printer<'_> {
    pub(super) fn value(&self, id: ExprId) -> String {
        match self.at.graph.as_literal(id) {
            Some(value) => literal(value, self.at.graph[id].ty),
            None if self.at.graph.on_host(id) => format!("p.v{id}"),
            None if self.is_indexed(id) => format!("v{id}[k]"),
            None => format!("v{id}"),
        }
    }

    /// `id` as something with a value for each lane.
    pub(super) fn spread(&self, id: ExprId) -> String {
        if self.at.varies(id) { self.value(id) } else { format!("splat({})", self.value(id)) }
    }

    /// The value of a `Let` that loads nothing.
    pub(super) fn expression(&self, id: ExprId) -> String {
        let expr = &self.at.graph[id];
        let Op::Map(operation, operands) = &expr.op else { unreachable!("a `Let` loads or maps") };
        let operands: Vec<_> = operands.iter().map(|&operand| self.value(operand)).collect();
        match *operation {
            Elementwise::Select => format!("{} ? {} : {}", operands[0], operands[1], operands[2]),
            Elementwise::Cast => format!("cast<{}>({})", self.ty(id), operands[0]),
            Elementwise::Round => format!("convert<{}>({})", expr.ty, operands[0]),
            Elementwise::Apply(prim) => apply(prim, expr.ty, &operands),
        }
    }
}

fn apply(prim: Prim, ty: Ty, operands: &[String]) -> String {
    let row = prim.row();
    // C++'s own operators mean what Rust's do only for these.
    let is_native = prim.comparison().is_some() || ty.is_float() && prim != Prim::Rem;
    match (row.form, operands) {
        (Form::Operator(symbol), [a, b]) if is_native => format!("{a} {symbol} {b}"),
        _ if row.typing == Typing::Chosen => format!("{}<{ty}>({})", row.name, list(operands)),
        // `and`, `or`, `xor` and `not` are keywords.
        _ if row.kind == Kind::BITS => format!("bit_{}({})", row.name, list(operands)),
        _ => format!("{}({})", row.name, list(operands)),
    }
}

fn literal(literal: &Literal, ty: Ty) -> String {
    match literal {
        Literal::Int(value) if ty == Ty::Bool => (*value != 0).to_string(),
        Literal::Int(value) if i32::try_from(*value).is_ok() => format!("{}({value})", computed(ty)),
        Literal::Int(value) => format!("{}({:#x}ull)", computed(ty), *value as u64),
        Literal::Float(_) => {
            let (single, double) = literal.floats();
            let single = if single.is_finite() {
                format!("{single:?}f")
            } else {
                format!("({:?}f * highest<f32>())", single.signum())
            };
            if ty.computed() == Ty::F32 {
                single
            } else if ty == Ty::F64 {
                format!("{double:?}")
            } else {
                format!("literal<{}>({single}, {double:?})", computed(ty))
            }
        }
    }
}
