//! Chooses which axes of an array to sweep outermost, as its rows, so that the reductions within it run once a row.
//!
//! In `m / m.sum_keepdim(1)` the sum varies along axis 0 alone. A flat sweep would compute it for every element. With
//! axis 0 outside and axis 1 inside, it is computed between the two.

use crate::array_ir::{Axes, Graph, NodeId, Op, Pick};
use index_vec::IndexVec;
use std::collections::BTreeSet;

/// For each node, and each reduction along an axis that is inlined into it: the node's axes that the reduction's
/// result varies along.
pub struct Rows(IndexVec<NodeId, BTreeSet<Axes>>);

impl Rows {
    pub fn of(graph: &Graph) -> Rows {
        let mut all: IndexVec<NodeId, BTreeSet<Axes>> = IndexVec::new();
        for id in graph.ids() {
            let of = |operand: NodeId| all[operand].iter().copied();
            let sets = match graph[id].op {
                _ if graph.rank(id) == 0 => BTreeSet::new(),
                Op::Map(_, ref operands) => operands.iter().flat_map(|&operand| of(operand)).collect(),
                Op::Reduce { source, axes, .. } => {
                    // The axes that are left close up.
                    let renumber = |axis: usize| axis - axes.intersection(Axes::all(axis)).len();
                    let outside = of(source).filter(|set| set.intersection(axes).is_empty());
                    outside.map(|set| set.iter().map(renumber).collect()).chain([Axes::all(graph.rank(id))]).collect()
                }
                Op::View { source, ref picks } => {
                    // An axis that is fixed drops out. A reduction that is gathered has no rows to offer.
                    let follow = |axis: usize| match picks[axis] {
                        Pick::Along { axis, .. } => Some(Some(axis)),
                        Pick::At { index, .. } => (graph.rank(index) == 0).then_some(None),
                    };
                    let followed = of(source).filter_map(|set| set.iter().map(follow).collect::<Option<Vec<_>>>());
                    followed.map(|axes| axes.into_iter().flatten().collect()).collect()
                }
                Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) | Op::Position => {
                    BTreeSet::new()
                }
                Op::Update { .. } | Op::Collective(_) => BTreeSet::new(),
            };
            all.push(sets);
        }
        Rows(all)
    }

    /// The part of `axes` to sweep outermost, or none if one flat sweep will do. `id` is evaluated over `shape`.
    pub fn choose(&self, id: NodeId, shape: &[NodeId], axes: Axes) -> Axes {
        let real: Axes = axes.iter().filter(|&axis| shape[axis] != Graph::UNIT).collect();
        // Rows must leave some axis for the columns.
        let candidates =
            self.0[id].iter().map(|set| set.intersection(real)).filter(|&set| !set.is_empty() && set != real);
        // Best are rows that leave the last axis inside, as they are then contiguous, and of those the shortest.
        let leaves_last_axis = |rows: Axes| rows < real.without(rows);
        candidates.max_by_key(|&rows| (leaves_last_axis(rows), rows.len())).unwrap_or(Axes::NONE)
    }
}
