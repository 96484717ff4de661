//! Copies the old program into the new one: once as it is, and then again the parts that the way back needs.

use super::Rewriter;
use super::blocks::{Block, Item, Join, Loop};
use crate::array_ir::{Commit, Graph, Jump, LoopId, Node, NodeId, Op, OpenLoop, RegionId, Step, StorageId};
use crate::ops::Prim;
use crate::types::Ty;
use std::collections::HashMap;

#[derive(Default)]
pub struct Copier {
    /// For each old join, its latest copy, and the kept nodes whose tapes that carries.
    joins: HashMap<RegionId, (RegionId, Vec<NodeId>)>,
    loops: HashMap<LoopId, OpenLoop>,
    /// While it computes values again: the storage that stands for each old one. Such code has no effects.
    pub recomputing: Option<HashMap<StorageId, StorageId>>,
}

impl Rewriter<'_> {
    pub(super) fn copy_of(&self, old: NodeId) -> NodeId {
        self.copies[old].expect("a value is copied before its users")
    }

    /// Extents that are known to be equal are one node here, so that the builder has nothing to check.
    fn extent(&self, old: NodeId) -> NodeId {
        self.representative(self.copy_of(old))
    }

    pub(super) fn representative(&self, extent: NodeId) -> NodeId {
        std::iter::successors(Some(extent), |id| self.extents.get(id).copied()).last().unwrap_or(extent)
    }

    /// The shape that a copy of an old node has.
    pub(super) fn shape_of(&self, old: NodeId) -> Vec<NodeId> {
        self.old.graph[old].shape.iter().map(|&extent| self.extent(extent)).collect()
    }

    /// The same with the most that each extent can be, which is known before the node's region.
    pub(super) fn capacities(&self, shape: &[NodeId]) -> Vec<NodeId> {
        shape.iter().map(|&extent| self.extent(self.old.graph.capacity(extent).expect("it is an extent"))).collect()
    }

    /// The operation of an old node, on the copies of its operands.
    pub(super) fn operation(&self, old: NodeId) -> Op {
        let mut op = self.old.graph[old].op.clone();
        op.visit_operands(|operand, _| *operand = self.copy_of(*operand));
        op
    }

    pub(super) fn copy_host_values(&mut self) {
        let old = self.old;
        for id in old.graph.ids().filter(|&id| old.graph.on_host(id)) {
            let op = self.operation(id);
            self.copies[id] = Some(self.ir.program_mut().graph.host_value(op, old.graph[id].ty));
        }
        for &(a, b) in &old.equal {
            let [a, b] = [a, b].map(|id| self.extent(id));
            self.extents.extend((a != b).then_some((a.max(b), a.min(b))));
        }
        for (id, storage) in old.storages.iter_enumerated() {
            self.ir.program_mut().storages[id].shape = self.capacities(&storage.shape);
        }
        self.ir.program_mut().renew_host_values(|id| self.copies[id].expect("it is a host value"));
    }

    pub(super) fn copy_block(&mut self, block: &Block) {
        self.copy_items(&block.items);
        self.leave(block);
    }

    fn copy_items(&mut self, items: &[Item]) {
        let gradient = self.request.gradients[0].1;
        let position = items.iter().position(|item| matches!(*item, Item::Node(id) if id == gradient));
        let (before, after) = items.split_at(position.unwrap_or(items.len()));
        before.iter().for_each(|item| self.copy_item(item, position.is_some()));
        if position.is_some() {
            self.find_gradients(before);
        }
        after.iter().for_each(|item| self.copy_item(item, false));
    }

    /// If it `is_reversed`, the way back will go over this very copy.
    pub(super) fn copy_item(&mut self, item: &Item, is_reversed: bool) {
        match item {
            &Item::Node(id) => self.copy_node(id),
            Item::Output(_) if self.copier.recomputing.is_some() => {}
            Item::Output(commit) => self.ir.store_at_end(commit.storage, self.copy_of(commit.value)),
            Item::Exit { condition, side } => {
                let side = self.copy_side(side);
                self.ir.exit_if(self.copy_of(*condition), side);
            }
            Item::Branch { condition, sides, join } => {
                let region = self.ir.new_join();
                self.copier.joins.insert(join.region, (region, self.recorded_within(item)));
                let sides = sides.each_ref().map(|side| self.copy_side(side));
                self.ir.branch(self.copy_of(*condition), sides);
                self.arrive(join);
            }
            Item::Loop(own) if is_reversed && own.repeats() && self.activity.has_any(item.results()) => {
                self.recording(own, |this| this.copy_loop(own, this.recorded_within(item)));
            }
            Item::Loop(own) => self.copy_loop(own, self.recorded_within(item)),
        }
    }

    fn copy_node(&mut self, id: NodeId) {
        let Node { ref op, ty, .. } = self.old.graph[id];
        if op.as_apply(Prim::Gradient).is_some_and(|operands| operands[1] == self.request.output) {
            return;
        }
        let copy = match (op, self.replay(id)) {
            (_, Some(replayed)) => replayed,
            (&Op::State(param), None) => self.ir.state(param),
            (_, None) => self.ir.node(self.operation(id), ty, self.shape_of(id)),
        };
        self.define(id, copy);
        self.record(id);
    }

    fn define(&mut self, id: NodeId, copy: NodeId) {
        self.old.names.get(&id).into_iter().for_each(|name| self.ir.name(copy, name));
        self.copies[id] = Some(copy);
    }

    fn copy_side(&mut self, side: &Block) -> Vec<Step<NodeId>> {
        let (open, tapes) = (self.ir.begin_side(), self.tapes.clone());
        self.copy_block(side);
        self.tapes = tapes;
        self.ir.end_side(open)
    }

    fn copy_loop(&mut self, own: &Loop, recorded: Vec<NodeId>) {
        let values = self.committed(&own.entry, &recorded);
        let open = self.ir.begin_loop(&values);
        self.copier.joins.insert(own.head.region, (open.head, recorded.clone()));
        self.copier.joins.insert(own.exit.region, (open.exit, recorded));
        self.copier.loops.insert(own.label, open);
        self.arrive(&own.head);

        let counting = own.counting(&self.old.graph);
        let (tests, turn) = own.body.items.split_at(counting.map_or(0, |it| it.tests));
        self.copy_items(tests);
        if let Some(counting) = counting {
            let [value, high] = [counting.turn, counting.count].map(|id| self.copy_of(id));
            let counter = Op::Counter { value, low: Graph::ZERO, high, is_inclusive: false };
            self.turns.insert(own.label, self.ir.node(counter, Ty::Usize, Vec::new()));
            own.head.states.iter().for_each(|&state| self.record(state));
        }
        self.copy_items(turn);
        self.leave(&own.body);
        self.ir.end_loop(open);
        self.arrive(&own.exit);
    }

    /// Commits what a block passes on, and jumps if it does.
    fn leave(&mut self, block: &Block) {
        let Some(jump) = block.jump else {
            if let Some(join) = block.commits.first().and_then(|commit| commit.join) {
                let (region, recorded) = self.copier.joins[&join].clone();
                let values = self.committed(&block.commits, &recorded);
                self.ir.commit(region, &values);
            }
            return;
        };
        let open = self.copier.loops[&jump.label()];
        let recorded =
            self.copier.joins.values().find(|(region, _)| *region == open.head).expect("it is open").1.clone();
        let values = self.committed(&block.commits, &recorded);
        self.ir.jump(&open, if let Jump::Break(_) = jump { Jump::Break } else { Jump::Continue }(open.label), &values);
    }

    fn committed(&mut self, commits: &[Commit], recorded: &[NodeId]) -> Vec<(StorageId, NodeId)> {
        let value = |commit: &Commit| Some((self.storage(commit.storage)?, self.copy_of(commit.value)));
        let values: Vec<_> = commits.iter().filter_map(value).collect();
        values.into_iter().chain(recorded.iter().map(|&kept| self.tapes.current(kept))).collect()
    }

    /// Goes on after the copy of `join`.
    fn arrive(&mut self, join: &Join) {
        let (region, recorded) = self.copier.joins[&join.region].clone();
        self.ir.resume(region, &[]);
        for &state in &join.states {
            let Op::State(old) = self.old.graph[state].op else { unreachable!("it is a state") };
            // What is computed again has faulted already, or does not now.
            let copy = self.storage(old).map(|storage| self.ir.state(storage));
            self.define(state, copy.unwrap_or_else(|| self.copy_of(self.request.status)));
        }
        for kept in recorded {
            let state = self.ir.state(self.tapes.current(kept).0);
            self.tapes.set(kept, state);
        }
    }

    /// The storage for an old one, unless that is the status and need not be carried.
    fn storage(&mut self, old: StorageId) -> Option<StorageId> {
        let storage = &self.old.storages[old];
        let shape = storage.shape.iter().map(|&extent| self.extent(extent)).collect();
        let Some(storages) = &mut self.copier.recomputing else {
            self.ir.program_mut().storages[old].shape = shape;
            return Some(old);
        };
        (self.old.status != Some(old))
            .then(|| *storages.entry(old).or_insert_with(|| self.ir.new_variable(storage.ty, shape)))
    }
}
