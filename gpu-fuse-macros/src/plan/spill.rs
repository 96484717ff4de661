//! Chooses the computed arrays that are worth keeping in scratch memory, before anything is inlined.
//!
//! Inlining a stencil of a stencil of a stencil multiplies the work. So does computing an array again for each of a
//! long chain of reductions, or in every iteration if the loop never changes it.

use crate::graph::{Graph, Id, Op, Pick, Picked};
use crate::program::{Program, Step};
use std::collections::{BTreeSet, HashMap};

/// How many differently indexed copies of a node are worth a barrier and a trip through memory.
const COPIES: usize = 12;
/// How many justify storing even a broadcast intermediate, as the code would otherwise grow without bound.
const HOPELESS_COPIES: usize = 128;

/// Tells the arrays that are no larger than one that the caller has from the broadcast intermediates.
pub struct Sizes(Vec<Vec<Id>>);

impl Sizes {
    pub fn of(program: &Program) -> Sizes {
        let graph = &program.graph;
        let mut shapes: BTreeSet<_> = program.storages.iter().map(|storage| extents(&storage.shape)).collect();
        for id in graph.ids().filter(|&id| matches!(graph[id].op, Op::View(_))) {
            // The step of `broadcast_to` is a cast `bool`.
            let is_slice = |&(pick, _, step): &Picked| {
                matches!(pick, Pick::Along(axis) if graph[id].shape[axis] != Graph::UNIT) && graph[step].op != Op::Cast
            };
            let slices = graph[id].picks().into_iter().filter(is_slice).count();
            let shape = extents(&graph[id].shape);
            if slices >= shape.len() && shapes.contains(&extents(&graph[graph[id].args[0]].shape)) {
                shapes.insert(shape);
            }
        }
        Sizes(shapes.into_iter().collect())
    }

    pub fn may_store(&self, shape: &[Id]) -> bool {
        let wanted = extents(shape);
        let count = |of: &[Id], extent: &Id| of.iter().filter(|own| *own == extent).count();
        wanted.len() <= 1 || self.0.iter().any(|known| wanted.iter().all(|e| count(&wanted, e) <= count(known, e)))
    }
}

fn extents(shape: &[Id]) -> Vec<Id> {
    let mut extents: Vec<_> = shape.iter().copied().filter(|&extent| extent != Graph::UNIT).collect();
    extents.sort();
    extents
}

/// How a node is reached from the values that are stored.
#[derive(Default, Clone)]
struct Demand {
    /// The sequences of views and reductions on the way, each as a number.
    routes: BTreeSet<usize>,
    /// The most loops that a user is in.
    loops: usize,
}

pub fn spills(program: &Program) -> BTreeSet<Id> {
    let (graph, sizes) = (&program.graph, Sizes::of(program));
    let mut demands = vec![Demand::default(); graph.ids().len()];
    let root = |region: usize| Demand { routes: [0].into(), loops: program.regions[region].loops };
    let mut roots: Vec<_> = program
        .regions
        .iter()
        .enumerate()
        .flat_map(|(region, it)| it.commits.iter().map(move |c| (c.value, region)))
        .collect();
    Step::conditions(&mut program.body.clone(), &mut |condition| roots.push((*condition, 0)));
    roots.into_iter().for_each(|(id, region)| demands[id.0].add(&root(region)));

    let (mut spills, mut routes, costly) = (BTreeSet::new(), HashMap::new(), costly(graph));
    let levels = levels(graph);
    for id in graph.ids().rev() {
        let (node, mut demand) = (&graph[id], std::mem::take(&mut demands[id.0]));
        if demand.routes.is_empty() {
            continue;
        }
        let computes = node.is_elementwise() || matches!(node.op, Op::Reduce(..) | Op::Update(_));
        let is_invariant = demand.loops > program.regions[node.region].loops && costly[id.0];
        let pays = (demand.routes.len() > COPIES || is_invariant) && sizes.may_store(&node.shape);
        if computes && !node.shape.is_empty() && (pays || demand.routes.len() > HOPELESS_COPIES) {
            spills.insert(id);
        }
        if spills.contains(&id) || node.shape.is_empty() || matches!(node.op, Op::SegmentSum | Op::CumSum) {
            demand = root(node.region);
        }
        for (position, &arg) in node.args.iter().enumerate() {
            let moves = match node.op {
                Op::View(_) | Op::Reduce(..) => position == 0,
                Op::Update(_) => position == 1,
                _ => false,
            };
            let mut extend = |route: usize| {
                let next = routes.len() + 1;
                // Reductions that wait for each other cannot share a sweep.
                let level = if matches!(node.op, Op::Reduce(..)) { levels[id.0] } else { 0 };
                if moves { *routes.entry((route, level, &node.op, &node.args[1..])).or_insert(next) } else { route }
            };
            let routes = demand.routes.iter().take(2 * HOPELESS_COPIES).map(|&route| extend(route)).collect();
            demands[arg.0].add(&Demand { routes, loops: demand.loops });
        }
    }
    spills
}

impl Demand {
    fn add(&mut self, other: &Demand) {
        self.routes.extend(&other.routes);
        self.loops = self.loops.max(other.loops);
    }
}

/// For each node, the longest chain of reductions that ends in it.
fn levels(graph: &Graph) -> Vec<usize> {
    let mut levels = Vec::new();
    for id in graph.ids() {
        let before = graph[id].args.iter().map(|arg| levels[arg.0]).max().unwrap_or(0);
        levels.push(before + usize::from(matches!(graph[id].op, Op::Reduce(..))));
    }
    levels
}

/// For each node, whether reading it back would be cheaper than computing it again.
fn costly(graph: &Graph) -> Vec<bool> {
    let mut costs: Vec<usize> = Vec::new();
    for id in graph.ids() {
        let operands = graph[id].args.iter().map(|arg| costs[arg.0]).fold(0, usize::saturating_add);
        costs.push(match graph[id].op {
            _ if graph.rank(id) == 0 => 0,
            Op::State(_) | Op::SegmentSum | Op::CumSum => 1,
            Op::Apply(prim) if prim.is_costly() => usize::MAX,
            Op::Reduce(..) => usize::MAX,
            _ => operands,
        });
    }
    costs.into_iter().map(|loads| loads > 2).collect()
}
