//! Chooses the arrays to compute once into scratch memory, because they would be computed several times over.
//!
//! - Each element is needed at several places, as in a stencil of a stencil, or by several sweeps, as in a chain of
//!   reductions. It is stored if the further copies cost more than a trip through memory.
//! - A loop never changes it, and would compute it on every turn.
//!
//! ```text
//! let w = exp(a);   for _ in 0..n { *y = w * y / sum(y) }
//! ```
//! stores `w` before the loop.
//!
//! Two more cases show only later. Lowering stores what a broadcast or a gather would repeat, and `store_repeated` the
//! reductions that several sweeps would compute.
//!
//! To count the copies of a node, the pass walks from the results back to the operands, and collects the *routes* that
//! lead to each node. A route is the sequence of views and reductions on the way. Uses that share a route need the
//! same element at the same time, so they share one copy.

use super::{Costs, Policy, Sizes};
use crate::array_ir::{Axes, Graph, NodeId, Op, Pick, Program, Reading};
use crate::dag::ids;
use crate::ops::{COSTLY, LOAD};
use index_vec::{IndexVec, index_vec};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// What it costs to store an element and to wait for that, without the loads that follow.
const TRIP: usize = COSTLY;
/// How many passes over a row may compute a value, since a row can remember it from one to the next.
const ROW_PASSES: usize = 3;
/// How many copies of any node make the code too long.
const COPIES: usize = 12;
/// How many justify storing even a broadcast intermediate, as the code would otherwise grow without bound.
const HOPELESS_COPIES: usize = 128;

ids! {
    /// Route 0 is the empty one.
    RouteId "route{}";
}

/// A step of a route.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Hop<'a> {
    View(&'a [Pick]),
    Update(NodeId, &'a [Pick]),
    /// Reductions at different levels wait for each other, so they cannot share a sweep.
    Reduce {
        axes: Axes,
        level: usize,
    },
}

/// What a route means for the work that is done. A reduction is computed once however it is reached, so only the part
/// of the route since the last one counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Visit {
    views: RouteId,
    sweep: Sweep,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sweep {
    Store,
    Total { level: usize },
    RowPass { axes: Axes, level: usize },
}

/// How the users of a node reach it.
#[derive(Default, Clone)]
struct Demand {
    routes: BTreeSet<RouteId>,
    /// Those that take in all of the node, and not just a row of it, say.
    visits: BTreeSet<Visit>,
    /// The most loops that a user is in.
    loop_depth: usize,
}

impl Demand {
    /// That of a value which is computed exactly once, within so many loops.
    fn once(loop_depth: usize) -> Demand {
        let route = RouteId::new(0);
        Demand { routes: [route].into(), visits: [Visit { views: route, sweep: Sweep::Store }].into(), loop_depth }
    }

    fn add(&mut self, other: Demand) {
        self.routes.extend(other.routes);
        self.visits.extend(other.visits);
        self.loop_depth = self.loop_depth.max(other.loop_depth);
    }

    /// How often each element would be computed, if one of this `cost` is.
    fn copies(&self, cost: usize) -> usize {
        let mut by_views = BTreeMap::<_, Vec<_>>::new();
        self.visits.iter().for_each(|visit| by_views.entry(visit.views).or_default().push(visit.sweep));
        let copies = |sweeps: Vec<Sweep>| {
            let axes = |sweep: &Sweep| if let Sweep::RowPass { axes, .. } = sweep { Some(*axes) } else { None };
            let (all, totals) = (sweeps.len(), sweeps.iter().filter(|it| matches!(it, Sweep::Total { .. })).count());
            let kinds_of_row = sweeps.iter().filter_map(axes).collect::<BTreeSet<_>>().len();
            // A row that is too long to remember computes the value again, which must be bearable.
            if kinds_of_row == 1 && all - totals <= ROW_PASSES && cost <= 3 * COSTLY { 1 + totals } else { all }
        };
        by_views.into_values().map(copies).sum()
    }
}

pub fn store(program: &mut Program, policy: Policy) {
    let (graph, sizes, costs) = (&program.graph, Sizes::of(program), Costs::of(program));
    let mut demands: IndexVec<NodeId, _> = index_vec![Demand::default(); graph.ids().len()];
    program.conditions().into_iter().for_each(|condition| demands[condition].add(Demand::once(0)));
    for (region, commit) in program.commits() {
        demands[commit.value].add(Demand::once(program.regions[region].loop_depth));
    }

    let (levels, mut routes, mut stored) = (levels(graph), HashMap::new(), BTreeSet::new());
    for id in graph.ids().rev() {
        let (node, mut demand) = (&graph[id], std::mem::take(&mut demands[id]));
        if demand.routes.is_empty() {
            continue;
        }
        let (computes, hop) = match &node.op {
            Op::Map(..) => (true, None),
            Op::View { picks, .. } => (graph.is_gather(id), Some(Hop::View(picks))),
            Op::Update { new, picks, .. } => (true, Some(Hop::Update(*new, picks))),
            &Op::Reduce { axes, .. } => (true, Some(Hop::Reduce { axes, level: levels[id] })),
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) | Op::Position => (false, None),
            Op::Counter { .. } | Op::Blank | Op::Collective(_) => (false, None),
        };
        if computes && !node.shape.is_empty() && !costs.is_in_memory(id) {
            let (cost, copies) = (costs.arithmetic(id), demand.copies(costs.arithmetic(id)));
            let saves_work = cost.saturating_mul(copies.saturating_sub(1)) > TRIP + copies * LOAD;
            let is_invariant = demand.loop_depth > program.loop_depth(id) && !costs.is_cheap(id);
            let pays = saves_work && policy != Policy::Compact || is_invariant || demand.routes.len() > COPIES;
            if pays && sizes.may_store(&node.shape) || demand.routes.len() > HOPELESS_COPIES {
                stored.insert(id);
            }
        }
        if stored.contains(&id) || node.shape.is_empty() || costs.is_in_memory(id) {
            demand = Demand::once(program.loop_depth(id));
        }
        for (operand, reading) in graph.readings(id) {
            let mut extend = |route: RouteId, hop| {
                let fresh = RouteId::new(routes.len() + 1);
                *routes.entry((route, hop)).or_insert(fresh)
            };
            // A write stores the new part by itself, and does not go through the old array.
            let Some(hop) = hop.filter(|_| {
                reading != Reading::InPlace && !(costs.is_in_memory(id) && program.as_update(id).is_some())
            }) else {
                demands[operand].add(demand.clone());
                continue;
            };
            let own_routes = demand.routes.iter().take(2 * HOPELESS_COPIES).map(|&route| extend(route, hop)).collect();
            let visits = match hop {
                Hop::Reduce { axes, level } => {
                    let sweep =
                        if node.shape.is_empty() { Sweep::Total { level } } else { Sweep::RowPass { axes, level } };
                    [Visit { views: RouteId::new(0), sweep }].into()
                }
                Hop::View(_) if graph.real_rank(id) != graph.real_rank(operand) => BTreeSet::new(),
                Hop::View(_) | Hop::Update(..) => demand
                    .visits
                    .iter()
                    .take(COPIES)
                    .map(|visit| Visit { views: extend(visit.views, hop), ..*visit })
                    .collect(),
            };
            demands[operand].add(Demand { routes: own_routes, visits, loop_depth: demand.loop_depth });
        }
    }
    program.stored = stored;
}

/// For each node, the length of the longest chain of reductions that ends in it.
fn levels(graph: &Graph) -> IndexVec<NodeId, usize> {
    let mut levels = IndexVec::new();
    for id in graph.ids() {
        let before = graph.operands(id).iter().map(|&operand| levels[operand]).max().unwrap_or(0);
        levels.push(before + usize::from(matches!(graph[id].op, Op::Reduce { .. })));
    }
    levels
}
