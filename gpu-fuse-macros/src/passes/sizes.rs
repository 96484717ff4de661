//! Tells which arrays are small enough to store.
//!
//! Broadcasting can make an intermediate far larger than anything that the caller has, like the `[n, n, 3]` of an
//! n-body step. Extents are unknown at compile time, so a shape counts as small only if its extents are of the same
//! *order* as some of a storage's, or of a slice of one. `n - 2` and `2 * n + 1` are of the order of `n`.

use crate::array_ir::{Graph, NodeId, Op, Pick, Program, StorageId};
use crate::ops::{Elementwise, Prim};
use std::collections::{BTreeSet, HashMap};

pub struct Sizes {
    /// For the host values that are of the order of a parameter's extent, that extent.
    orders: HashMap<NodeId, NodeId>,
    /// The constants that are too small to count.
    negligible: BTreeSet<NodeId>,
    /// The shapes that are known to be small, each as its sorted orders.
    small: BTreeSet<Vec<NodeId>>,
}

impl Sizes {
    pub fn of(program: &Program) -> Sizes {
        let graph = &program.graph;
        let negligible = graph.ids().filter(|&id| id == Graph::UNIT || graph.as_small_extent(id).is_some()).collect();
        let mut sizes = Sizes { orders: orders(program), negligible, small: BTreeSet::new() };
        sizes.small = program.storages.iter().map(|storage| sizes.orders_of(&storage.shape)).collect();
        for id in graph.ids() {
            let Op::View { source, picks } = &graph[id].op else { continue };
            let is_slice = |pick: &&Pick| match **pick {
                Pick::Along { axis, may_repeat, .. } => graph[id].shape[axis] != Graph::UNIT && !may_repeat,
                Pick::At { .. } => false,
            };
            if picks.iter().filter(is_slice).count() >= graph.real_rank(id) && sizes.may_store(&graph[*source].shape) {
                sizes.small.insert(sizes.orders_of(&graph[id].shape));
            }
        }
        sizes
    }

    pub fn may_store(&self, shape: &[NodeId]) -> bool {
        let wanted = self.orders_of(shape);
        let count = |of: &[NodeId], extent: &NodeId| of.iter().filter(|own| *own == extent).count();
        wanted.len() <= 1 || self.small.iter().any(|known| wanted.iter().all(|e| count(&wanted, e) <= count(known, e)))
    }

    fn orders_of(&self, shape: &[NodeId]) -> Vec<NodeId> {
        let counted = shape.iter().filter(|extent| !self.negligible.contains(extent));
        let mut orders: Vec<_> = counted.map(|extent| *self.orders.get(extent).unwrap_or(extent)).collect();
        orders.sort();
        orders
    }
}

fn orders(program: &Program) -> HashMap<NodeId, NodeId> {
    let (graph, mut orders) = (&program.graph, HashMap::new());
    for id in graph.ids().filter(|&id| graph.on_host(id)) {
        let inherited: BTreeSet<NodeId> = graph.operands(id).iter().filter_map(|it| orders.get(it).copied()).collect();
        let keeps_order = |prim: Prim| {
            let is_by_literal = graph.operands(id).iter().any(|&operand| graph.as_integer(operand).is_some());
            [Prim::Add, Prim::Sub, Prim::Min, Prim::Max, Prim::Div].contains(&prim)
                || prim == Prim::Mul && is_by_literal
        };
        // The parameters are the first storages, whose shapes name one of each set of equal extents.
        let order = if let Op::Extent { param, axis } = graph[id].op {
            Some(program.storages[StorageId::new(param.index())].shape[axis])
        } else if let Op::Map(Elementwise::Apply(prim), _) = graph[id].op {
            inherited.first().copied().filter(|_| inherited.len() == 1 && keeps_order(prim))
        } else {
            None
        };
        orders.extend(order.map(|order| (id, order)));
    }
    orders
}
