//! What a loop keeps of each turn for the way back.
//!
//! A *kept* node has a tape: an array with one more axis, to which each turn writes its value. A loop keeps its
//! variables and its totals, and computes the rest again. A tape that the way back never reads is dead, and a later
//! pass drops it.
//!
//! ```text
//! for t in 1..n { y[t] = tanh(y[t - 1]) }
//! ```
//! only ever reads a part of `y`. So it keeps that part, and not `n` copies of `y`.

use super::Rewriter;
use super::blocks::{Block, Item, Loop};
use crate::array_ir::{Collective, Graph, LoopId, NodeId, Op, Pick, Program, StorageId};
use crate::contract::MAX_RANK;
use crate::ops::{Prim, Reducer};
use crate::types::Ty;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default)]
pub struct Tapes {
    /// The tape of each kept node.
    all: BTreeMap<NodeId, Tape>,
    /// The values that cannot be computed again, since their loop keeps only parts of them. Each has that loop.
    lost: BTreeMap<NodeId, LoopId>,
}

#[derive(Clone)]
struct Tape {
    storage: StorageId,
    /// What it holds by now.
    array: NodeId,
    /// The loop that keeps it, and those between that and the node, each with its count.
    loops: Vec<(LoopId, NodeId)>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Recording,
    Full,
    Replaying,
}

impl Tapes {
    pub fn current(&self, kept: NodeId) -> (StorageId, NodeId) {
        (self.all[&kept].storage, self.all[&kept].array)
    }

    pub fn set(&mut self, kept: NodeId, array: NodeId) {
        self.all.entry(kept).and_modify(|tape| tape.array = array);
    }

    fn set_phase(&mut self, label: LoopId, phase: Phase) {
        self.all.values_mut().filter(|tape| tape.loops[0].0 == label).for_each(|tape| tape.phase = phase);
    }

    pub fn begin_replay(&mut self, label: LoopId) {
        self.set_phase(label, Phase::Replaying);
    }

    pub fn end_replay(&mut self, label: LoopId) {
        self.all.retain(|_, tape| tape.loops[0].0 != label);
        self.lost.retain(|_, own| *own != label);
    }
}

/// For each node of a loop that is in no other loops than counted ones: those, each with its count.
type Nesting = BTreeMap<NodeId, Vec<(LoopId, NodeId)>>;

impl Rewriter<'_> {
    /// Has `copy` copy a counted loop, whose turns then write to new tapes.
    pub(super) fn recording(&mut self, own: &Loop, copy: impl FnOnce(&mut Self)) {
        let (graph, mut nesting) = (&self.old.graph, Nesting::new());
        find_nesting(graph, own, &[], &mut nesting);
        let is_total = |id: NodeId| matches!(graph[id].op, Op::Reduce { .. }) && graph.rank(id) == 0;
        let mut kept: BTreeSet<_> =
            nesting.keys().copied().filter(|&id| is_total(id) && nesting[&id].len() == 1).collect();
        // A loop round this one may keep some values already.
        let states: Vec<_> = own.head.states.iter().filter(|&state| !self.tapes.lost.contains_key(state)).collect();
        for &state in states {
            let (versions, reads) = versions_and_reads(self.old, own, state);
            let is_part = |&id: &NodeId| graph.real_rank(id) < graph.real_rank(state) || graph.moves(&graph[id].shape);
            let is_in_parts = |read| matches!(graph[read].op, Op::View { .. }) && is_part(&read);
            if graph.rank(state) > 0 && reads.iter().all(|&read| is_in_parts(read) && nesting.contains_key(&read)) {
                self.tapes.lost.extend(versions.into_iter().map(|id| (id, own.label)));
                kept.extend(reads);
            } else {
                kept.insert(state);
            }
        }
        kept.retain(|id| !self.tapes.all.contains_key(id));
        for id in kept {
            let tape = self.new_tape(id, &nesting[&id]);
            self.tapes.all.insert(id, tape);
        }
        copy(self);
        self.tapes.set_phase(own.label, Phase::Full);
    }

    fn new_tape(&mut self, kept: NodeId, loops: &[(LoopId, NodeId)]) -> Tape {
        let loops: Vec<_> = loops.iter().map(|&(label, count)| (label, self.copy_of(count))).collect();
        let (ty, mut shape) = (self.old.graph[kept].ty, self.capacities(&self.old.graph[kept].shape));
        let elements = self.bounded_product(shape.iter().copied());
        let turns = self.bounded_product(loops.iter().map(|&(_, count)| count));
        if shape.len() == MAX_RANK {
            shape = vec![elements];
        }
        shape.insert(0, self.bounded_factor(turns, elements));
        let (array, storage) = (self.ir.node(Op::Blank, ty, shape.clone()), self.ir.new_variable(ty, shape));
        Tape { storage, array, loops, phase: Phase::Recording }
    }

    fn bounded_product(&mut self, factors: impl Iterator<Item = NodeId>) -> NodeId {
        factors.fold(Graph::ONE, |product, factor| {
            let product = if product == Graph::ONE { product } else { self.bounded_factor(product, factor) };
            self.ir.calculate(Prim::Mul, product, factor)
        })
    }

    /// `factor`, or less if its product with `other` is then still more than any memory holds. A tape whose size
    /// overflowed would ask for too little.
    fn bounded_factor(&mut self, factor: NodeId, other: NodeId) -> NodeId {
        let (most, divisor) = (self.ir.integer(1 << 53, Ty::Usize), self.ir.calculate(Prim::Max, other, Graph::ONE));
        let room = self.ir.calculate(Prim::Div, most, divisor);
        let beyond = self.ir.calculate(Prim::Add, room, Graph::ONE);
        self.ir.calculate(Prim::Min, factor, beyond)
    }

    /// The kept nodes within `item` whose tapes are being written.
    pub(super) fn recorded_within(&self, item: &Item) -> Vec<NodeId> {
        let is_recorded = |id: &NodeId| self.tapes.all.get(id).is_some_and(|tape| tape.phase == Phase::Recording);
        if self.tapes.all.is_empty() { Vec::new() } else { item.nodes().into_iter().filter(is_recorded).collect() }
    }

    /// Writes the copy of `id` to its tape, if that is being written.
    pub(super) fn record(&mut self, id: NodeId) {
        let Some((old, picks)) = self.entry(id, Phase::Recording) else { return };
        let value = self.copy_of(id);
        let new = if self.ir.rank(value) == MAX_RANK { self.ir.flatten(value) } else { value };
        let array = self.ir.node(Op::Update { old, new, picks }, self.ir.ty(old), self.ir.shape(old));
        self.ir.name(array, "a loop's tape");
        self.tapes.set(id, array);
    }

    /// What `id` was on the current turn, if its tape is being read.
    pub(super) fn replay(&mut self, id: NodeId) -> Option<NodeId> {
        let ((tape, picks), shape) = (self.entry(id, Phase::Replaying)?, self.shape_of(id));
        if shape.len() < MAX_RANK {
            return Some(self.ir.view(tape, shape, picks));
        }
        let values = self.ir.view(tape, self.ir.shape(tape).split_off(1), picks);
        Some(self.ir.node(Op::Collective(Collective::Reshape { values }), self.ir.ty(tape), shape))
    }

    /// The tape of `id`, if it is in `phase`, and the current turn's part of it.
    fn entry(&mut self, id: NodeId, phase: Phase) -> Option<(NodeId, Vec<Pick>)> {
        let Tape { array, loops, .. } = self.tapes.all.get(&id).filter(|tape| tape.phase == phase)?.clone();
        let index = loops.iter().fold(Graph::ZERO, |outer, (label, count)| {
            let turn = self.turns[label];
            self.ir.nested_index(outer, *count, turn)
        });
        let whole = (0..self.ir.rank(array) - 1).map(Pick::whole);
        Some((array, [Pick::At { index, in_range: Graph::TRUE }].into_iter().chain(whole).collect()))
    }
}

fn find_nesting(graph: &Graph, own: &Loop, outer: &[(LoopId, NodeId)], nesting: &mut Nesting) {
    fn in_block(graph: &Graph, block: &Block, start: usize, loops: &[(LoopId, NodeId)], nesting: &mut Nesting) {
        for item in &block.items[start..] {
            match item {
                Item::Node(id) => _ = nesting.insert(*id, loops.to_vec()),
                Item::Loop(inner) if inner.repeats() => find_nesting(graph, inner, loops, nesting),
                Item::Output(_) | Item::Exit { .. } | Item::Branch { .. } | Item::Loop(_) => {
                    item.blocks().iter().for_each(|block| in_block(graph, block, 0, loops, nesting))
                }
            }
        }
    }
    if let Some(counting) = own.counting(graph).filter(|it| graph.on_host(it.count)) {
        let loops = [outer, &[(own.label, counting.count)]].concat();
        nesting.extend(own.head.states.iter().map(|&state| (state, loops.clone())));
        in_block(graph, &own.body, counting.tests, &loops, nesting);
    }
}

/// The values that a loop makes of its variable `state` by slicing and assigning alone, and those of them that it
/// uses in any other way.
fn versions_and_reads(program: &Program, own: &Loop, state: NodeId) -> (BTreeSet<NodeId>, BTreeSet<NodeId>) {
    let graph = &program.graph;
    let (mut versions, mut reads) = (BTreeSet::from([state]), BTreeSet::new());
    for id in own.body.items.iter().flat_map(Item::nodes) {
        // The operands whose values neither it nor its derivative needs, unless it is read itself.
        let moved = match graph[id].op {
            Op::View { source, .. } if graph.rank(source) > 0 && graph.real_rank(id) <= graph.real_rank(source) => {
                vec![source]
            }
            Op::Update { old, new, .. } => vec![old, new],
            Op::Collective(Collective::Scatter { old, reducer: None | Some(Reducer::Sum), .. }) => vec![old],
            ref op if *op == graph[state].op => vec![state],
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Map(..) | Op::State(_) => Vec::new(),
            Op::Counter { .. } | Op::Position | Op::Blank | Op::View { .. } | Op::Reduce { .. } => Vec::new(),
            Op::Collective(_) => Vec::new(),
        };
        let is_version = moved.first().is_some_and(|first| versions.contains(first));
        let used = graph.operands(id).iter().skip(if is_version { moved.len() } else { 0 });
        reads.extend(used.chain(&graph[id].shape).filter(|operand| versions.contains(operand)));
        versions.extend(is_version.then_some(id));
    }
    own.body.walk(&mut |block| {
        let mut commits = block.commits.clone();
        for item in &block.items {
            match item {
                Item::Exit { condition, .. } | Item::Branch { condition, .. } => reads.extend(versions.get(condition)),
                Item::Loop(inner) => commits.extend(&inner.entry),
                Item::Node(_) | Item::Output(_) => {}
            }
        }
        let elsewhere = commits.iter().filter(|commit| graph[state].op != Op::State(commit.storage));
        reads.extend(elsewhere.filter_map(|commit| versions.get(&commit.value)));
    });
    (versions, reads)
}
