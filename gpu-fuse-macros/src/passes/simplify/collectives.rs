//! Does without a collective where something cheaper gives the same.
//!
//! ```text
//! sum(m.flatten())               becomes   sum(m)
//! dot(points, r), of [3, 3]      becomes   sums over a small axis, which are unrolled
//! ```

use super::Rebuilt;
use crate::array_ir::{Axes, Collective, NodeId, Op, Pick};
use crate::contract::MAX_RANK;
use crate::ops::{Prim, Reducer};

impl Rebuilt<'_> {
    /// Returns a node that has the collective's value, or else may improve it.
    pub(super) fn rewrite_collective(&mut self, collective: &mut Collective, shape: &[NodeId]) -> Option<NodeId> {
        if let Collective::Reshape { values } = collective {
            *values = self.unshaped(*values);
            return (self.graph[*values].shape == shape).then_some(*values);
        }
        let Collective::Product { a, b } = *collective else { return None };
        let (rank, terms) = (shape.len(), *self.graph[a].shape.last()?);
        let is_small = |extent: &NodeId| self.graph.as_small_extent(*extent).is_some();
        if !(self.unrolls && rank < MAX_RANK && is_small(&terms) && shape[rank - 2..].iter().any(is_small)) {
            return None;
        }
        let all = [shape, &[terms]].concat();
        let [a, b] = [(a, [rank - 2, rank]), (b, [rank, rank - 1])]
            .map(|(factor, own)| self.view(factor, &all, (0..rank - 2).chain(own).map(Pick::whole).collect()));
        let source = self.apply(Prim::Mul, &[a, b]);
        let sums = Op::Reduce { reducer: Reducer::Sum, source, axes: Axes::only(rank) };
        Some(self.node(sums, self.graph[a].ty, shape.to_vec()))
    }

    /// An array that has the elements of `id` in the same row-major order.
    pub(super) fn unshaped(&self, id: NodeId) -> NodeId {
        // Only where the host checks a reshape is it sure to keep every element.
        let is_sure = |id: NodeId| !self.graph.moves(&self.graph[id].shape);
        let Op::Collective(Collective::Reshape { values }) = self.graph[id].op else { return id };
        if is_sure(id) && is_sure(values) { values } else { id }
    }
}
