//! Tells which arrays are small enough to store.
//!
//! Broadcasting can make an intermediate far larger than anything that the caller has, like the `[n, n, 3]` of an
//! n-body step. Extents are unknown at compile time, so a shape counts as small only if its extents are of the same
//! *order* as some of a storage's, or of a slice of one. `n - 2` and `2 * n + 1` are of the order of `n`.

use crate::array_ir::{Collective, Graph, NodeId, Op, Pick, Program, StorageId};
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
            if no_smaller_operand(graph, id).is_some_and(|source| sizes.may_store(&graph[source].shape)) {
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

/// An operand of `id` whose size is of the order of its own, or greater.
fn no_smaller_operand(graph: &Graph, id: NodeId) -> Option<NodeId> {
    match graph[id].op {
        Op::View { source, ref picks } => {
            let repeats = |pick: &&Pick| {
                matches!(pick, Pick::Along { may_repeat: true, .. } | Pick::Sum { may_repeat: true, .. })
            };
            let followed = picks.iter().filter(|pick| !repeats(pick)).flat_map(|pick| pick.followed().iter());
            Some(source).filter(|_| {
                followed.filter(|&axis| graph[id].shape[axis] != Graph::UNIT).count() >= graph.real_rank(id)
            })
        }
        // Any part of a join stands for the others.
        Op::Update { old, new, .. } => {
            let first = std::iter::successors(Some(old), |&id| graph[id].op.old()).last();
            Some(new).filter(|_| first.is_some_and(|first| graph[first].op == Op::Blank))
        }
        Op::Collective(Collective::Reshape { values } | Collective::Sort { values, .. }) => Some(values),
        Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Map(..) | Op::State(_) | Op::Position => {
            None
        }
        Op::Counter { .. } | Op::Blank | Op::Reduce { .. } | Op::Collective(_) => None,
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
    for (id, capacity) in graph.ids().filter(|&id| !graph.on_host(id)).filter_map(|id| Some((id, graph.capacity(id)?)))
    {
        orders.insert(id, *orders.get(&capacity).unwrap_or(&capacity));
    }
    orders
}
