//! Finds the moving extents that are as long as a host value, unless a bound is bad.
//!
//! ```text
//! x[step * batch..(step + 1) * batch]
//! ```
//! has `batch` elements. That becomes its capacity, and its extent too if the bounds are proved to be in range.

use super::Rebuilt;
use crate::array_ir::{Graph, NodeId, Op};
use crate::ops::{Elementwise, Prim};

/// A literal length up to this needs no test against the array's, as there is room for so much anyway.
const SHORT: i128 = 1 << 12;
/// Values share operands, so following them all could take exponential time.
const MOST_LEVELS: usize = 6;

impl Rebuilt<'_> {
    /// A simpler form of `at_most(length, capacity)`.
    pub(super) fn tighten(&mut self, length: NodeId, capacity: NodeId) -> Option<NodeId> {
        if self.graph.on_host(length) {
            return Some(length);
        }
        let (is_bad, span) = match &self.graph[length].op {
            Op::Map(Elementwise::Select, operands) if operands[1] == Graph::ZERO => (operands[0], operands[2]),
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Map(..) | Op::State(_) => {
                (self.truth(false), length)
            }
            Op::Counter { .. } | Op::Position | Op::Blank | Op::View { .. } | Op::Update { .. } => return None,
            Op::Reduce { .. } | Op::Collective(_) => return None,
        };
        let &[end, clipped] = self.graph[span].op.as_apply(Prim::Sub)? else { return None };
        let &[start, _] = self.graph[clipped].op.as_apply(Prim::Min).filter(|pair| pair[1] == end)? else {
            return None;
        };
        let mut wanted = self.distance(end, start, 0)?;
        // A slice that starts after its end has a distance that has wrapped round, and is empty.
        if self.graph.as_integer(wanted).is_none_or(|length| length > SHORT) {
            let is_reversed = self.apply(Prim::Gt, &[wanted, capacity]);
            wanted = self.select(is_reversed, Graph::ZERO, wanted);
        }
        let length = self.select(is_bad, Graph::ZERO, wanted);
        Some(self.apply(Prim::AtMost, &[length, wanted]))
    }

    /// `a - b` in wrapping arithmetic, if the host knows it.
    fn distance(&mut self, a: NodeId, b: NodeId, level: usize) -> Option<NodeId> {
        if a == b {
            return Some(Graph::ZERO);
        }
        if self.graph.on_host(a) && self.graph.on_host(b) {
            return Some(self.graph.calculate(Prim::Sub, a, b));
        }
        match [a, b].map(|id| self.with_host_operand(id).filter(|_| level < MOST_LEVELS)) {
            [Some((prim @ (Prim::Add | Prim::Sub), rest, shift)), _] => {
                let distance = self.distance(rest, b, level + 1)?;
                Some(self.graph.calculate(prim, distance, shift))
            }
            [_, Some((prim @ (Prim::Add | Prim::Sub), rest, shift))] => {
                let distance = self.distance(a, rest, level + 1)?;
                Some(self.graph.calculate(if prim == Prim::Add { Prim::Sub } else { Prim::Add }, distance, shift))
            }
            [Some((Prim::Mul, a, factor)), Some((Prim::Mul, b, other))] if factor == other => {
                let distance = self.distance(a, b, level + 1)?;
                Some(self.graph.calculate(Prim::Mul, distance, factor))
            }
            _ => None,
        }
    }

    /// `id` as an operation on some value and a host value, in that order.
    fn with_host_operand(&self, id: NodeId) -> Option<(Prim, NodeId, NodeId)> {
        let Op::Map(Elementwise::Apply(prim), operands) = &self.graph[id].op else { return None };
        match operands[..] {
            [a, b] if self.graph.on_host(b) => Some((*prim, a, b)),
            [a, b] if self.graph.on_host(a) && *prim != Prim::Sub => Some((*prim, b, a)),
            _ => None,
        }
    }

    /// Whether two scalars are known to be equal, if perhaps as extents with different capacities.
    pub(super) fn are_equal(&self, a: NodeId, b: NodeId) -> bool {
        let [a, b] = [a, b].map(|id| self.graph[id].op.as_apply(Prim::AtMost).map_or(id, |operands| operands[0]));
        a == b
    }
}
