//! Elementwise operations, and the broadcasting of their operands.

use super::Builder;
use crate::array_ir::{Graph, NodeId, Op, Pick};
use crate::contract::Problem;
use crate::ops::{Elementwise, Prim, Typing};
use crate::types::{Kind, Ty};

impl Builder {
    /// Applies `prim`, with a fault where an integer is divided by zero.
    pub fn apply(&mut self, prim: Prim, operands: &[NodeId]) -> NodeId {
        let mut operands = operands.to_vec();
        if let Typing::Count(ty) = prim.row().typing {
            // A written count stays a literal, for the back ends to fold.
            operands[1] = match self.graph().as_integer(operands[1]).filter(|&count| ty.holds(count)) {
                Some(count) => self.integer(count, ty),
                None => self.cast(operands[1], ty),
            };
        }
        let id = self.unchecked(prim, &operands);
        let may_be_integer = self.types.kind(self.ty(id)).overlaps(Kind::INTEGER);
        if prim.divides() && may_be_integer && self.graph().as_integer(operands[1]).is_none_or(|divisor| divisor == 0) {
            let fails = self.unchecked(Prim::IsIntegerZero, &operands[1..]);
            let message = format!("the divisor of `{}` is zero", prim.spelling());
            let poison = self.fault_if(fails, Problem::DivisionByZero, message, &[]);
            self.add_poison(id, poison);
        }
        id
    }

    /// Applies `prim`, and reports no fault.
    pub(super) fn unchecked(&mut self, prim: Prim, operands: &[NodeId]) -> NodeId {
        let ty = if prim.row().typing == Typing::Test { Ty::Bool } else { self.ty(operands[0]) };
        self.map(Elementwise::Apply(prim), operands, ty)
    }

    /// Wrapping arithmetic or logic on two host values, without the steps that change nothing.
    pub(super) fn calculate(&mut self, prim: Prim, a: NodeId, b: NodeId) -> NodeId {
        self.program.graph.calculate(prim, a, b)
    }

    pub(super) fn select(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> NodeId {
        self.map(Elementwise::Select, &[condition, a, b], self.ty(a))
    }

    /// Converts to `ty`. A half type stays as precise as `f32`.
    pub fn cast(&mut self, id: NodeId, ty: Ty) -> NodeId {
        if self.ty(id) == ty { id } else { self.map(Elementwise::Cast, &[id], ty) }
    }

    /// What `id` is once it has been stored as `ty`.
    pub fn round(&mut self, id: NodeId, ty: Ty) -> NodeId {
        if self.types.find(ty).may_round() || self.types.is_open(ty) {
            self.map(Elementwise::Round, &[id], ty)
        } else {
            self.cast(id, ty)
        }
    }

    /// An elementwise node whose operands are broadcast against each other.
    fn map(&mut self, operation: Elementwise, operands: &[NodeId], ty: Ty) -> NodeId {
        // Axes line up from the last. Each takes its extent from the first operand in which it does not broadcast.
        let mut shape = vec![Graph::UNIT; operands.iter().map(|&operand| self.rank(operand)).max().unwrap_or(0)];
        for &operand in operands {
            let pairs = shape.iter_mut().rev().zip(self.graph()[operand].shape.iter().rev());
            pairs.filter(|(extent, _)| **extent == Graph::UNIT).for_each(|(extent, &own)| *extent = own);
        }
        let name = if let Elementwise::Apply(prim) = operation { prim.spelling() } else { "if" };
        let context = format!("the operands of `{name}`");
        let fit =
            |&operand: &NodeId| if self.rank(operand) == 0 { operand } else { self.fit(operand, &shape, &context) };
        let fitted = operands.iter().map(fit).collect();
        let id = self.node(Op::Map(operation, fitted), ty, shape);
        self.inherit_poison(id);
        id
    }

    /// Has the host check that two extents are equal. `context` says what needs that.
    pub(super) fn same_extent(&mut self, a: NodeId, b: NodeId, context: &str) {
        if a != b {
            let fails = self.calculate(Prim::Ne, a, b);
            self.check(fails, Problem::ShapeMismatch, format!("{context}: extents {{}} and {{}} differ"), &[a, b]);
            // An extent that is checked to be 1 must still not broadcast, so it does not become `UNIT`.
            if a != Graph::UNIT && b != Graph::UNIT {
                self.program.equal.push((a, b));
            }
        }
    }

    /// Has the host check that `extent` is `length`, which the compiler then counts on.
    pub fn declare_extent(&mut self, extent: NodeId, length: u64) {
        let length = self.integer(length.into(), Ty::Usize);
        self.same_extent(extent, length, "the extent that a pattern declares");
    }

    /// Broadcasts to `shape`, of no lower rank, and has the host check the extents.
    pub fn fit(&mut self, id: NodeId, shape: &[NodeId], context: &str) -> NodeId {
        for (&wanted, own) in shape.iter().rev().zip(self.shape(id).into_iter().rev()) {
            if own != Graph::UNIT {
                self.same_extent(wanted, own, context);
            }
        }
        self.broadcast(id, shape)
    }

    /// Broadcasts to `shape`, which the extents are known to fit.
    pub fn broadcast(&mut self, id: NodeId, shape: &[NodeId]) -> NodeId {
        let own = self.shape(id);
        let added = shape.len() - own.len();
        let repeats = |axis: usize| own[axis] == Graph::UNIT && shape[added + axis] != Graph::UNIT;
        if added == 0 && !(0..own.len()).any(repeats) {
            return id;
        }
        let pick = |axis: usize| if repeats(axis) { Pick::FIRST } else { Pick::whole(added + axis) };
        self.view(id, shape.to_vec(), (0..own.len()).map(pick).collect())
    }
}
