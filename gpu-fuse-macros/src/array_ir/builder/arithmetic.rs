//! Elementwise operations, and the broadcasting of their operands.

use super::Builder;
use crate::array_ir::{Graph, NodeId, Op, Pick};
use crate::contract::Problem;
use crate::ops::{Elementwise, Folded, Prim, Typing};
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
    pub fn unchecked(&mut self, prim: Prim, operands: &[NodeId]) -> NodeId {
        let types: Vec<_> = operands.iter().map(|&operand| self.ty(operand)).collect();
        self.map(Elementwise::Apply(prim), operands, prim.result(&types))
    }

    /// The real and the imaginary part of a complex value.
    pub fn parts(&mut self, z: NodeId) -> [NodeId; 2] {
        [Prim::Re, Prim::Im].map(|prim| self.unchecked(prim, &[z]))
    }

    /// The bits of `x`, as the unsigned type `ty` of its size.
    pub fn bits_of(&mut self, x: NodeId, ty: Ty) -> NodeId {
        let word = self.unchecked(Prim::ToWord, &[x]);
        self.cast(word, ty)
    }

    /// The value of type `ty` that has `bits`.
    pub fn with_bits(&mut self, bits: NodeId, ty: Ty) -> NodeId {
        let word = self.cast(bits, Ty::Usize);
        self.map(Elementwise::Apply(Prim::FromWord), &[word], ty)
    }

    /// Wrapping arithmetic or logic on two scalars, without the steps that change nothing.
    pub fn calculate(&mut self, prim: Prim, a: NodeId, b: NodeId) -> NodeId {
        if self.on_host(a) && self.on_host(b) {
            return self.program.graph.calculate(prim, a, b);
        }
        match prim.fold((a, self.graph().as_integer(a)), (b, self.graph().as_integer(b))) {
            Some(Folded::Operand(operand)) => operand,
            Some(Folded::Integer(_)) | None => self.unchecked(prim, &[a, b]),
        }
    }

    pub fn select(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> NodeId {
        self.map(Elementwise::Select, &[condition, a, b], self.ty(a))
    }

    /// Converts to `ty`. A half type stays as precise as `f32`.
    pub fn cast(&mut self, id: NodeId, ty: Ty) -> NodeId {
        if self.ty(id) == self.types.find(ty) { id } else { self.map(Elementwise::Cast, &[id], ty) }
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
    pub(super) fn map(&mut self, operation: Elementwise, operands: &[NodeId], ty: Ty) -> NodeId {
        let shape = self.common_shape(operands.iter().map(|&operand| &self.graph()[operand].shape[..]));
        let name = if let Elementwise::Apply(prim) = operation { prim.spelling() } else { "if" };
        let context = format!("the operands of `{name}`");
        let fit =
            |&operand: &NodeId| if self.rank(operand) == 0 { operand } else { self.fit(operand, &shape, &context) };
        let fitted = operands.iter().map(fit).collect();
        let id = self.node(Op::Map(operation, fitted), ty, shape);
        self.inherit_poison(id);
        id
    }

    /// The shape that all of `shapes` broadcast to. Axes line up from the last. Each takes its extent from the first
    /// shape in which it does not broadcast, and one that the host knows wins over one that moves.
    pub(super) fn common_shape<'s>(&self, shapes: impl IntoIterator<Item = &'s [NodeId]>) -> Vec<NodeId> {
        let firmness = |extent: NodeId| (extent != Graph::UNIT, self.on_host(extent));
        let mut reversed = Vec::new();
        for shape in shapes {
            reversed.resize(reversed.len().max(shape.len()), Graph::UNIT);
            let pairs = reversed.iter_mut().zip(shape.iter().rev());
            pairs.filter(|(extent, own)| firmness(**own) > firmness(**extent)).for_each(|(extent, &own)| *extent = own);
        }
        reversed.into_iter().rev().collect()
    }

    /// Broadcasts to `shape`, of no lower rank, and checks the extents.
    pub fn fit(&mut self, id: NodeId, shape: &[NodeId], context: &str) -> NodeId {
        let added = shape.len() - self.rank(id);
        let mut fitted = id;
        for (axis, _) in self.shape(id).into_iter().enumerate().rev().filter(|&(_, own)| own != Graph::UNIT) {
            fitted = self.with_extent(fitted, axis, shape[added + axis], context);
        }
        self.broadcast(fitted, shape)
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
