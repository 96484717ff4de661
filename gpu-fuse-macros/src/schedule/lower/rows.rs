//! Chooses which axes of an array to sweep outermost, as its rows, and which small ones to unroll.
//!
//! In `m / m.sum_keepdim(1)` the sum varies along axis 0 alone. A flat sweep would compute it for every element. With
//! axis 0 outside and axis 1 inside, it is computed between the two. Likewise `table[ids]` then looks up and checks
//! each id once, and copies its row whole.

use crate::array_ir::{Axes, Graph, MAX_UNROLLED, NodeId, Op, Pick, Program, RegionId};
use crate::ops::Prim;
use crate::passes::{Costs, Policy};
use index_vec::IndexVec;
use std::collections::BTreeSet;

/// For each part of a node that is worth computing once for each row: the node's axes that it varies along.
#[derive(Clone, Default)]
pub struct Offers(BTreeSet<Axes>);

impl Offers {
    /// The part of `axes` to sweep outermost, or none if one flat sweep will do.
    pub fn choose(&self, shape: &[NodeId], axes: Axes) -> Axes {
        let real: Axes = axes.iter().filter(|&axis| shape[axis] != Graph::UNIT).collect();
        // Rows must leave some axis for the columns.
        let candidates = self.0.iter().map(|set| set.intersection(real)).filter(|&set| !set.is_empty() && set != real);
        // Best are rows that leave the last axis inside, as they are then contiguous, and of those the shortest.
        let leaves_last_axis = |rows: Axes| rows < real.without(rows);
        candidates.max_by_key(|&rows| (leaves_last_axis(rows), rows.len())).unwrap_or(Axes::NONE)
    }
}

pub struct Rows {
    offers: IndexVec<NodeId, Offers>,
    /// The nodes that pick or repeat elements along a small constant axis, or that inline one which does.
    mixing: BTreeSet<NodeId>,
    /// Whether a loop has such a node.
    is_mixed_in_loop: bool,
}

impl Rows {
    pub fn of(program: &Program, costs: &Costs, policy: Policy) -> Rows {
        let graph = &program.graph;
        let mut rows = Rows { offers: IndexVec::new(), mixing: BTreeSet::new(), is_mixed_in_loop: false };
        for id in graph.ids() {
            rows.offers.push(Offers(rows.offered(graph, costs, id)));
            let inherits = |&operand: &NodeId| rows.mixing.contains(&operand) && !costs.is_in_memory(operand);
            if policy != Policy::Compact
                && graph.rank(id) > 0
                && (mixes(graph, id) || graph.operands(id).iter().any(inherits))
            {
                rows.mixing.insert(id);
                rows.is_mixed_in_loop |= program.regions[graph[id].region].loop_depth > 0;
            }
        }
        rows
    }

    pub fn of_node(&self, id: NodeId) -> Offers {
        self.offers[id].clone()
    }

    pub fn of_operand(&self, id: NodeId, costs: &Costs) -> Offers {
        if costs.is_in_memory(id) { Offers::default() } else { self.of_node(id) }
    }

    fn offered(&self, graph: &Graph, costs: &Costs, id: NodeId) -> BTreeSet<Axes> {
        let of = |operand: NodeId| self.of_operand(operand, costs).0.into_iter();
        match graph[id].op {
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
                    Pick::Sum { .. } => None,
                    Pick::At { index, .. } => (graph.rank(index) == 0).then_some(None),
                };
                let followed = of(source).filter_map(|set| set.iter().map(follow).collect::<Option<Vec<_>>>());
                let is_worth_a_row = !costs.is_cheap(source) && !costs.is_in_memory(source) && !graph.is_gather(id);
                let indices = picks.iter().filter_map(|pick| looked_up(graph, pick));
                let own =
                    is_worth_a_row.then_some(id).into_iter().chain(indices).filter_map(|it| leading_axes(graph, it));
                followed.map(|axes| axes.into_iter().flatten().collect()).chain(own).collect()
            }
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) | Op::Position => {
                BTreeSet::new()
            }
            Op::Counter { .. } | Op::Blank | Op::Update { .. } | Op::Collective(_) => BTreeSet::new(),
        }
    }

    /// The axes of `shape` to unroll where `id` is stored, each with its length.
    ///
    /// Elements that share nothing do better in one flat sweep, which runs along memory. But in a loop that mixes some,
    /// all are unrolled alike, so that the loop can run within each row.
    pub fn unrolled(&self, id: NodeId, shape: &[NodeId], program: &Program, region: RegionId) -> Vec<(usize, usize)> {
        let is_wanted = self.mixing.contains(&id) || self.is_mixed_in_loop && program.regions[region].loop_depth > 0;
        let is_collective = matches!(program.graph[id].op, Op::Collective(_));
        let small = shape.iter().enumerate().filter_map(|(axis, &it)| Some((axis, program.graph.as_small_extent(it)?)));
        let small: Vec<_> = small.filter(|_| is_wanted && !is_collective).collect();
        if small.iter().map(|&(_, length)| length).product::<usize>() <= MAX_UNROLLED { small } else { Vec::new() }
    }
}

/// Whether `id` is a view that takes one element of a small constant axis, or that repeats an array along one.
fn mixes(graph: &Graph, id: NodeId) -> bool {
    let Op::View { source, picks } = &graph[id].op else { return false };
    let is_small = |extent: &NodeId| graph.as_small_extent(*extent).is_some();
    let takes_one = |(pick, extent): (&Pick, &NodeId)| matches!(pick, Pick::At { .. }) && is_small(extent);
    let repeats = |(axis, extent): (usize, &NodeId)| is_small(extent) && !followed_axes(picks).contains(axis);
    picks.iter().zip(&graph[*source].shape).any(takes_one)
        || graph.rank(*source) > 0 && graph[id].shape.iter().enumerate().any(repeats)
}

fn followed_axes(picks: &[Pick]) -> Axes {
    picks.iter().flat_map(|pick| pick.followed().iter()).collect()
}

/// The array of indices that a pick looks up. A roll's cost next to nothing, and do not count.
fn looked_up(graph: &Graph, pick: &Pick) -> Option<NodeId> {
    let &Pick::At { index, .. } = pick else { return None };
    let Op::View { source, .. } = graph[index].op else { return None };
    (graph.rank(source) > 0 && graph[source].op.as_apply(Prim::Wrap).is_none()).then_some(index)
}

/// The axes that a view varies along, if it repeats its source along the last ones.
fn leading_axes(graph: &Graph, view: NodeId) -> Option<Axes> {
    let Op::View { picks, .. } = &graph[view].op else { return None };
    let real: Axes = (0..graph.rank(view)).filter(|&axis| graph[view].shape[axis] != Graph::UNIT).collect();
    let own = followed_axes(picks).intersection(real);
    Some(own).filter(|&own| !own.is_empty() && own < real.without(own))
}
