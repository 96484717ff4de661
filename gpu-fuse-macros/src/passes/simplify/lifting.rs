//! Chooses the region of each node.
//!
//! A node leaves every loop that does not change it. Within a loop, it also moves up past a test for convergence, so
//! that the code on both sides of the test can share sweeps and barriers.
//!
//! No work leaves an `if`, which may be there to save it. If a loop round the `if` does not change that work, it is
//! noted as [invariant](Program::invariant) instead.

use crate::array_ir::{Graph, Jump, Node, NodeId, Op, Pick, Program, RegionId, Step};
use crate::dag::HasOperands;
use crate::ops::Elementwise;
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub struct Lifter<'a> {
    program: &'a Program,
    /// The regions whose nodes do not pass the test before them. Nothing gains by passing a test on scalars alone, as
    /// that of a `for` is. To pass one that ends in `continue` could waste the work on every turn.
    closed: BTreeSet<RegionId>,
    /// For each new node, the first region in which all that it depends on is known.
    earliest: HashMap<NodeId, RegionId>,
    invariant: BTreeMap<NodeId, RegionId>,
}

impl<'a> Lifter<'a> {
    pub fn of(program: &'a Program) -> Self {
        let mut closed = BTreeSet::new();
        find_closed(program, &program.body, &mut closed);
        Lifter { program, closed, earliest: HashMap::new(), invariant: BTreeMap::new() }
    }

    /// The nodes that stay in a loop which does not change them.
    pub fn finish(self) -> BTreeMap<NodeId, RegionId> {
        self.invariant
    }

    /// Adds `node` to `graph` in the best region, unless an equal node is there on every path to it.
    pub fn place(&mut self, graph: &mut Graph, mut node: Node) -> NodeId {
        if graph.is_host_value(&node) {
            return graph.intern(Node { region: RegionId::ENTRY, ..node });
        }
        let (own, operands) = (node.region, [node.operands(), graph.own_extents(&node)].concat());
        let is_fixed = matches!(node.op, Op::State(_) | Op::Counter { .. });
        // Along a path, later regions have greater ids.
        let latest = |regions: &mut dyn Iterator<Item = RegionId>| {
            if is_fixed { own } else { regions.max().unwrap_or(RegionId::ENTRY) }
        };
        let first = latest(&mut operands.iter().map(|&operand| graph[operand].region));
        let earliest = latest(&mut operands.iter().filter_map(|operand| self.earliest.get(operand).copied()));
        let path: Vec<_> = self.program.dominators(own).take_while(|&region| region >= first).collect();
        for &region in &path {
            node.region = region;
            if let Some(equal) = graph.find(&node) {
                return equal;
            }
        }

        let region = if is_free(graph, &node) { first } else { self.lifted(&node, &path) };
        let depth = |region: RegionId| self.program.regions[region].loop_depth;
        // An update or a scatter is stored where it stands, on each turn.
        let earliest = if node.op.old().is_some() { region } else { earliest };
        let before_loop = self.program.dominators(region).find(|&it| depth(it) <= depth(earliest));
        let id = graph.intern(Node { region, ..node });
        self.earliest.insert(id, earliest);
        self.invariant.extend(before_loop.filter(|&it| it != region).map(|it| (id, it)));
        id
    }

    /// The best of `path`, which runs from the node's own region back to the first that has its operands.
    fn lifted(&self, node: &Node, path: &[RegionId]) -> RegionId {
        let regions = &self.program.regions;
        let (mut best, mut is_held) = (path[0], false);
        for step in path.windows(2).take_while(|step| !regions[step[0]].is_conditional) {
            // An update overwrites what a path that leaves the loop may still need.
            is_held |= node.op.old().is_some() || self.closed.contains(&step[0]);
            is_held &= regions[step[1]].loop_depth == regions[step[0]].loop_depth;
            if !is_held {
                best = step[1];
            }
        }
        best
    }
}

/// Whether the node costs nothing until another uses it: it is arithmetic on scalars, or only renames elements.
fn is_free(graph: &Graph, node: &Node) -> bool {
    let is_slice = |pick: &Pick| !matches!(*pick, Pick::At { index, .. } if graph.rank(index) > 0);
    match &node.op {
        Op::Map(Elementwise::Apply(prim), _) => node.shape.is_empty() && !prim.is_costly(),
        Op::Map(Elementwise::Cast | Elementwise::Round | Elementwise::Select, _) => node.shape.is_empty(),
        Op::View { picks, .. } => !node.shape.is_empty() && picks.iter().all(is_slice),
        Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) => true,
        Op::Position | Op::Blank => true,
        Op::Counter { .. } | Op::Update { .. } | Op::Reduce { .. } | Op::Collective(_) => false,
    }
}

fn find_closed(program: &Program, steps: &[Step<NodeId>], found: &mut BTreeSet<RegionId>) {
    let graph = &program.graph;
    for (position, step) in steps.iter().enumerate() {
        match step {
            Step::If { condition, sides } => {
                let needs = graph.reachable([*condition], |id| graph.rank(id) == 0 && !graph.on_host(id));
                let skips = matches!(sides[0].last(), Some(Step::Jump(Jump::Continue(_))));
                if let Some(Step::Region(next)) = steps.get(position + 1)
                    && sides[1].is_empty()
                    && (skips || needs.into_iter().all(|id| graph.rank(id) == 0))
                {
                    found.insert(*next);
                }
                sides.iter().for_each(|side| find_closed(program, side, found));
            }
            Step::Loop { body, .. } => find_closed(program, body, found),
            Step::Region(_) | Step::Jump(_) => {}
        }
    }
}
