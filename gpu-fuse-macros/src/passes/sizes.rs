//! Tells which arrays are small enough to store.
//!
//! Broadcasting can make an intermediate far larger than anything that the caller has, like the `[n, n, 3]` of an
//! n-body step. Extents are unknown at compile time, so a shape counts as small only if its extents are among those of
//! a storage, or of a slice of one.

use crate::array_ir::{Graph, NodeId, Op, Pick, Program};
use std::collections::BTreeSet;

/// The shapes that are known to be small, each as its sorted extents.
pub struct Sizes(BTreeSet<Vec<NodeId>>);

impl Sizes {
    pub fn of(program: &Program) -> Sizes {
        let graph = &program.graph;
        let mut shapes: BTreeSet<_> = program.storages.iter().map(|storage| extents(&storage.shape)).collect();
        for id in graph.ids() {
            let Op::View { source, picks } = &graph[id].op else { continue };
            let is_slice = |pick: &&Pick| match **pick {
                Pick::Along { axis, may_repeat, .. } => graph[id].shape[axis] != Graph::UNIT && !may_repeat,
                Pick::At { .. } => false,
            };
            let shape = extents(&graph[id].shape);
            if picks.iter().filter(is_slice).count() >= shape.len() && shapes.contains(&extents(&graph[*source].shape))
            {
                shapes.insert(shape);
            }
        }
        Sizes(shapes)
    }

    pub fn may_store(&self, shape: &[NodeId]) -> bool {
        let wanted = extents(shape);
        let count = |of: &[NodeId], extent: &NodeId| of.iter().filter(|own| *own == extent).count();
        wanted.len() <= 1 || self.0.iter().any(|known| wanted.iter().all(|e| count(&wanted, e) <= count(known, e)))
    }
}

fn extents(shape: &[NodeId]) -> Vec<NodeId> {
    let mut extents: Vec<_> = shape.iter().copied().filter(|&extent| extent != Graph::UNIT).collect();
    extents.sort();
    extents
}
