//! Does without a collective where something cheaper gives the same.
//!
//! ```text
//! sum(m.flatten())               becomes   sum(m)
//! m.flatten()[i]                 becomes   m[[i / columns, i % columns]]
//! dot(points, r), of [3, 3]      becomes   sums over a small axis, which are unrolled
//! ```

use super::Rebuilt;
use crate::array_ir::{Axes, Collective, Graph, NodeId, Op, Pick};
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
        Some(self.node(sums, self.graph[source].ty, shape.to_vec()))
    }

    /// Elements that are picked from a flattened array, as picks from the array itself.
    pub(super) fn unflatten(&mut self, source: NodeId, picks: &[Pick], shape: &[NodeId]) -> Option<NodeId> {
        let &[Pick::At { index: mut rest, in_range }] = picks else { return None };
        let values = Some(self.unshaped(source)).filter(|&values| values != source)?;
        let extents = self.graph[values].shape.clone();
        let mut picks = vec![Pick::FIRST; extents.len()];
        for (axis, &extent) in extents.iter().enumerate().rev().filter(|it| *it.1 != Graph::UNIT) {
            picks[axis] =
                Pick::At { index: if axis == 0 { rest } else { self.apply(Prim::Rem, &[rest, extent]) }, in_range };
            rest = self.apply(Prim::Div, &[rest, extent]);
        }
        Some(self.view(values, shape, picks))
    }

    /// An array that has the elements of `id` in the same row-major order.
    pub(super) fn unshaped(&self, id: NodeId) -> NodeId {
        // Only where the host checks a reshape is it sure to keep every element.
        let is_sure = |id: NodeId| !self.graph.moves(&self.graph[id].shape);
        let Op::Collective(Collective::Reshape { values }) = self.graph[id].op else { return id };
        if is_sure(id) && is_sure(values) { values } else { id }
    }
}
