//! Random draws. Each element is a pure function of its position, a key and a counter, so it need not be stored.
//!
//! The host gives each call a key. The counter has the number of the draw in the body, and the turn of the innermost
//! loop round it. The turns of the other loops go into the key.

use super::Builder;
use crate::array_ir::{Graph, NodeId, Op};
use crate::ops::{Elementwise, Prim};
use crate::types::Ty;

/// The counter's bits for the number of a draw. A body has fewer operations than these can count.
const DRAW_BITS: i128 = 13;

impl Builder {
    /// `turns` has the turn of each loop round the draw, outermost first.
    pub fn draw(&mut self, prim: Prim, key: NodeId, turns: &[NodeId], shape: Vec<NodeId>, ty: Ty) -> NodeId {
        let (&turn, outer) = turns.split_last().unwrap_or((&Graph::ZERO, &[]));
        // A draw with a counter that no body reaches makes the key for the loops within.
        let unused = self.integer((1 << DRAW_BITS) - 1, Ty::Usize);
        let key = outer
            .iter()
            .fold(key, |key, &turn| self.map(Elementwise::Apply(Prim::Bits), &[turn, key, unused], Ty::Usize));
        let [number, per_turn] = [self.draws as i128, 1 << DRAW_BITS].map(|it| self.integer(it, Ty::Usize));
        let before = self.calculate(Prim::Mul, turn, per_turn);
        let counter = self.calculate(Prim::Add, before, number);
        (self.draws, self.program.draws) = (self.draws + 1, true);
        let positions = if shape.is_empty() { Graph::ZERO } else { self.node(Op::Position, Ty::Usize, shape) };
        self.map(Elementwise::Apply(prim), &[positions, key, counter], ty)
    }
}
