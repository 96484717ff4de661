//! Chooses the arrays to compute once into scratch memory. Any other array is computed again wherever it is used,
//! which usually costs less than a trip through memory. It does not in three cases:
//!
//! - In a stencil of a stencil of a stencil, the copies multiply.
//! - In a long chain of reductions, each waits for the last, and so computes all the steps before it again.
//! - A costly array that a loop never changes would be computed on every turn.
//!
//! ```text
//! let w = exp(a);   for _ in 0..n { *y = w * y / sum(y) }
//! ```
//! stores `w` before the loop.
//!
//! To count the copies of a node, the pass walks from the results back to the operands, and collects the *routes* that
//! lead to each node. A route is the sequence of views and reductions on the way. Uses that share a route need the
//! same element at the same time, so they share one copy.

use super::Sizes;
use crate::array_ir::{Axes, Graph, NodeId, Op, Pick, Program, Reading, RegionId};
use crate::dag::ids;
use crate::ops::{Elementwise, Reducer};
use index_vec::{IndexVec, index_vec};
use std::collections::{BTreeSet, HashMap};

/// How many copies of a node are worth a barrier and a trip through memory.
const COPIES: usize = 12;
/// How many justify storing even a broadcast intermediate, as the code would otherwise grow without bound.
const HOPELESS_COPIES: usize = 128;
/// An array that takes more loads than this to compute is cheaper to read back.
const CHEAP_LOADS: usize = 2;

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
        reducer: Reducer,
        axes: Axes,
        level: usize,
    },
}

/// How the users of a node reach it.
#[derive(Default, Clone)]
struct Demand {
    routes: BTreeSet<RouteId>,
    /// The most loops that a user is in.
    loop_depth: usize,
}

impl Demand {
    /// That of a value which `region` computes exactly once.
    fn once(program: &Program, region: RegionId) -> Demand {
        Demand { routes: [RouteId::new(0)].into(), loop_depth: program.regions[region].loop_depth }
    }

    fn add(&mut self, routes: impl IntoIterator<Item = RouteId>, loop_depth: usize) {
        self.routes.extend(routes);
        self.loop_depth = self.loop_depth.max(loop_depth);
    }
}

pub fn store(program: &mut Program) {
    let (graph, sizes) = (&program.graph, Sizes::of(program));
    let mut demands: IndexVec<NodeId, _> = index_vec![Demand::default(); graph.ids().len()];
    let conditions = program.conditions().into_iter().map(|condition| (RegionId::ENTRY, condition));
    for (region, id) in program.commits().map(|(region, commit)| (region, commit.value)).chain(conditions) {
        let Demand { routes, loop_depth } = Demand::once(program, region);
        demands[id].add(routes, loop_depth);
    }

    let (levels, loads, mut routes, mut stored) = (levels(graph), loads(graph), HashMap::new(), BTreeSet::new());
    for id in graph.ids().rev() {
        let (node, mut demand) = (&graph[id], std::mem::take(&mut demands[id]));
        if demand.routes.is_empty() {
            continue;
        }
        let (computes, hop) = match &node.op {
            Op::Map(..) => (true, None),
            Op::View { picks, .. } => (false, Some(Hop::View(picks))),
            Op::Update { new, picks, .. } => (true, Some(Hop::Update(*new, picks))),
            &Op::Reduce { reducer, axes, .. } => (true, Some(Hop::Reduce { reducer, axes, level: levels[id] })),
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) | Op::Position => (false, None),
            // Lowering always stores these.
            Op::Collective(_) => (false, None),
        };
        let is_invariant = demand.loop_depth > program.regions[node.region].loop_depth && loads[id] > CHEAP_LOADS;
        let pays = (demand.routes.len() > COPIES || is_invariant) && sizes.may_store(&node.shape);
        if computes && !node.shape.is_empty() && (pays || demand.routes.len() > HOPELESS_COPIES) {
            stored.insert(id);
        }
        if stored.contains(&id) || node.shape.is_empty() || matches!(node.op, Op::Collective(_)) {
            demand = Demand::once(program, node.region);
        }
        for (operand, reading) in node.op.readings() {
            let mut extend = |route: RouteId| {
                let Some(hop) = hop.filter(|_| reading != Reading::InPlace) else { return route };
                let fresh = RouteId::new(routes.len() + 1);
                *routes.entry((route, hop)).or_insert(fresh)
            };
            let enough = demand.routes.iter().take(2 * HOPELESS_COPIES);
            demands[operand].add(enough.map(|&route| extend(route)), demand.loop_depth);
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

/// For each node, what an element costs in loads. Reductions and costly functions count as endlessly many.
fn loads(graph: &Graph) -> IndexVec<NodeId, usize> {
    let mut loads = IndexVec::new();
    for id in graph.ids() {
        let operands = graph.operands(id).iter().map(|&operand| loads[operand]).fold(0, usize::saturating_add);
        let own = match graph[id].op {
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Position => 0,
            Op::State(_) | Op::Collective(_) => 1,
            Op::Map(Elementwise::Apply(prim), _) if prim.is_costly() => usize::MAX,
            Op::Reduce { .. } => usize::MAX,
            Op::Map(..) | Op::View { .. } | Op::Update { .. } => operands,
        };
        // A scalar is computed once, whatever it takes.
        loads.push(if graph.rank(id) == 0 { 0 } else { own });
    }
    loads
}
