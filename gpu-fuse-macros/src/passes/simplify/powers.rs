//! Turns `powf` with a literal exponent into products, quotients and a square root.
//!
//! ```text
//! x.powf(-1.5)   becomes   1 / sqrt(x) / |x|
//! ```
//! Each step rounds once, and so adds less than 1 ulp. Every step also takes the value further from 1 in the same
//! direction, so none overflows or underflows unless the result does.

use super::Rebuilt;
use crate::array_ir::{NodeId, Op};
use crate::ops::{Elementwise, Literal, Prim};
use crate::types::Ty;

/// The bound on the error of `powf`, in ulp.
const MOST_ROUNDINGS: usize = 4;
/// An `f32` is raised to a whole power up to this in `f64`, where the roundings do not count.
const MOST_IN_F64: f64 = 64.0;

impl Rebuilt<'_> {
    pub(super) fn power(&mut self, x: NodeId, exponent: NodeId) -> Option<NodeId> {
        if self.as_float(x) == Some(2.0) {
            return Some(self.apply(Prim::Exp2, &[exponent]));
        }
        let (ty, exponent) = (self.graph[x].ty, self.as_float(exponent)?);
        let (whole, has_root) = (exponent.abs() as usize, exponent.fract() != 0.0);
        if (2.0 * exponent).fract() != 0.0 || exponent.abs() > MOST_IN_F64 {
            return None;
        }
        if exponent == 0.0 {
            return Some(self.graph.integer(1, ty));
        }
        // The first factor of a positive power takes no step.
        if whole + 2 * usize::from(has_root) - usize::from(exponent > 0.0) > MOST_ROUNDINGS {
            return (ty.computed() == Ty::F32 && !has_root).then(|| self.power_in_f64(x, exponent as i128));
        }
        let (first, factor) = if has_root { (self.root(x), self.apply(Prim::Abs, &[x])) } else { (x, x) };
        let (first, step) =
            if exponent < 0.0 { (self.apply(Prim::Recip, &[first]), Prim::Div) } else { (first, Prim::Mul) };
        Some((usize::from(!has_root)..whole).fold(first, |power, _| self.apply(step, &[power, factor])))
    }

    /// `x.powf(0.5)`, which unlike `sqrt` gives +0 for -0, and infinity for minus infinity.
    fn root(&mut self, x: NodeId) -> NodeId {
        let (is_infinite, root) = (self.apply(Prim::IsInfinite, &[x]), self.apply(Prim::Sqrt, &[x]));
        let signed = self.select(is_infinite, x, root);
        self.apply(Prim::Abs, &[signed])
    }

    fn power_in_f64(&mut self, x: NodeId, exponent: i128) -> NodeId {
        let (wide, exponent) = (self.map(Elementwise::Cast, &[x], Ty::F64), self.graph.integer(exponent, Ty::I32));
        let power = self.apply(Prim::Powi, &[wide, exponent]);
        self.map(Elementwise::Cast, &[power], self.graph[x].ty)
    }

    /// The value of a literal, or of its negative.
    fn as_float(&self, id: NodeId) -> Option<f64> {
        match (&self.graph[id].op, self.graph[id].op.as_apply(Prim::Neg)) {
            (Op::Literal(literal @ (Literal::Float(_) | Literal::Int(_))), _) => Some(literal.floats().1),
            (_, Some(&[magnitude])) => self.as_float(magnitude).map(|magnitude| -magnitude),
            _ => None,
        }
    }
}
