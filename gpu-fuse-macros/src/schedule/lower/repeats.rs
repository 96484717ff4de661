//! Tells when inlining an array would repeat its work, so that it is better stored.
//!
//! ```text
//! dot(w, gelu(x))
//! ```
//! would compute `gelu(x[j])` within the sweep over the rows of `w`, and so once for each row.

use super::Lowering;
use super::point::Point;
use crate::array_ir::{NodeId, Op};
use crate::loop_ir::{ExprId, Graph, IndexSet, LoopIndex, Oversize};
use crate::ops::Prim;
use crate::passes::Policy;

/// Why an array is stored.
pub enum Storing {
    /// It is no larger than some array of the call's.
    Freely,
    /// It may be larger. It is kept in strips if it can be.
    Oversize(Oversize),
}

impl Lowering<'_> {
    pub(super) fn is_better_stored(&mut self, id: NodeId, at: &Point) -> Option<Storing> {
        let (graph, node) = (&self.program.graph, self.node(id));
        let is_reduction = matches!(node.op, Op::Reduce { .. });
        let computes = !matches!(node.op, Op::View { .. }) || graph.is_gather(id);
        if !computes || self.costs.is_cheap(id) || self.policy == Policy::Compact && !is_reduction {
            return None;
        }
        // The element will stand in the outermost sweep that has all its indices. It is computed once for each element
        // of the sweeps round it, so if it does not vary along every one of their axes, its work is repeated. It may be
        // too if it is gathered, since indices can be equal.
        let indices: IndexSet = at.coordinates.iter().map(|it| it.indices(&self.out.graph)).collect();
        let repeating = self.repeating_extents(at, indices);
        let is_gathered = at.coordinates.iter().any(|it| it.is_gathered(&self.out.graph));
        if self.sizes.may_store(&node.shape) {
            // Two sweeps deep, a reduction would be a loop within one thread, however long it is.
            let is_serial = is_reduction && indices.depth() >= 2;
            return (!repeating.is_empty() || is_gathered || is_serial).then_some(Storing::Freely);
        }
        if is_reduction && indices.depth() >= IndexSet::MAX_DEPTH {
            return Some(Storing::Freely);
        }
        let may_store = self.policy == Policy::Generous && self.costs.is_costly(id);
        (may_store && !repeating.is_empty()).then(|| {
            let repeats =
                repeating.into_iter().fold(Graph::ONE, |all, it| self.out.graph.calculate(Prim::Mul, all, it));
            Storing::Oversize(Oversize { repeats: Some(repeats), is_needed: false })
        })
    }

    /// The extents of the axes that are round a value with these `indices`, but that it does not vary along.
    fn repeating_extents(&self, at: &Point, indices: IndexSet) -> Vec<ExprId> {
        let mut extents = Vec::new();
        for (depth, &space) in at.nest[..indices.depth()].iter().enumerate().skip(at.is_in_collective.into()) {
            for (axis, &extent) in self.out.graph.spaces[space].iter().enumerate() {
                let varies = indices | LoopIndex { depth, space, axis }.into() == indices;
                extents.extend((!varies && extent != Graph::ONE).then(|| self.out.graph.capacity(extent)));
            }
        }
        extents
    }
}
