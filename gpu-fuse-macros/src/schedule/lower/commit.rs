//! Turns a region's commits, which all happen at once, into stores that can happen one after another.
//!
//! `*x += y` reads each element where it writes it, so it can be stored in place. `x[1..] = x[..-1]` would overwrite
//! what other threads have yet to read, so its value is *staged*: one task puts it in scratch memory, and a later one
//! copies it to `x`.

use super::Lowering;
use super::point::{Coordinate, Point};
use crate::array_ir::{Commit, NodeId, RegionId, StorageId, StorageKind, Window};
use crate::loop_ir::{Affine, ExprId, Graph, Stmt, SubscriptId, Task, Work};
use crate::ops::{Elementwise, Prim};
use crate::schedule::needs::Needs;

/// A store of the array `source` to a buffer, or to a window of one.
struct Write {
    source: NodeId,
    at: Point,
    place: ExprId,
    value: ExprId,
    /// Its place in the order of the updates of its buffer.
    turn: usize,
}

impl Lowering<'_> {
    pub(super) fn commit(&mut self, region: RegionId) {
        let (program, mut writes) = (self.program, Vec::new());
        for commit in &program.regions[region].commits {
            let current = self.current_state(commit.storage, region);
            if current == Some(commit.value) {
                continue;
            }
            if program.storages[commit.storage].kind == StorageKind::Status {
                let status = self.scalar(commit.value);
                self.out.regions[region].closing.push(Stmt::Report(status));
            } else if let Some(&variable) = self.registers.get(&commit.storage) {
                let value = self.scalar(commit.value);
                self.out.regions[region].closing.push(Stmt::Assign { variable, value });
            } else if commit.swaps {
                self.swap_halves(region, commit, current.expect("a step reads its state"));
            } else {
                // If the new value is the old one with some parts replaced, only those are written.
                let parts: Vec<_> = match program.updates(current, commit.value) {
                    Some(updates) => updates.into_iter().map(Some).collect(),
                    None => vec![None],
                };
                for (turn, part) in parts.iter().enumerate() {
                    for half in self.halves_to_write(commit.storage, current, region) {
                        writes.push(Write { turn, ..self.write(commit, part.as_ref(), half, region) });
                    }
                }
            }
        }

        for write in &writes {
            let is_staged = self.reads_overwritten(write, &writes);
            let value = if is_staged { self.stored(write.source, &write.at) } else { write.value };
            let work = Work::Overwrite { place: write.place, value, turn: write.turn };
            self.out.tasks.push(Task { region, nest: write.at.nest.clone(), work });
        }
    }

    /// Whether `write` reads an old value that one of `all` may have overwritten by then.
    ///
    /// A write of a later turn runs after those of turn 0, so it must not read what any write touches. A write of turn
    /// 0 runs before the later ones, and beside the others of turn 0. It is safe from those where it reads just the
    /// element that the same thread writes.
    fn reads_overwritten(&self, write: &Write, all: &[Write]) -> bool {
        let graph = &self.out.graph;
        let spoils = |other: &Write, read: SubscriptId| {
            let store = graph.load(other.place).subscript;
            graph.may_overlap(store, read) && (write.turn > 0 || other.turn == 0 && !graph.is_aligned(store, read))
        };
        Needs::of(graph, [write.value]).reads.into_iter().any(|read| all.iter().any(|other| spoils(other, read)))
    }

    /// For a double buffer, the halves that a store in place must reach. For any other storage, one `None`.
    fn halves_to_write(
        &mut self,
        storage: StorageId,
        current: Option<NodeId>,
        region: RegionId,
    ) -> Vec<Option<Coordinate>> {
        let Some(double_buffer) = &self.program.storages[storage].double_buffer else { return vec![None] };
        if current.is_none() {
            self.out.regions[region].closing.push(Stmt::Assign { variable: self.halves[&storage], value: Graph::ZERO });
        }
        let [first, second] = [Graph::ZERO, Graph::ONE].map(|half| Some(Coordinate::fixed(half)));
        match current {
            // Steps that write only a window count on the two halves being equal outside it.
            _ if double_buffer.window.is_some() => vec![first, second],
            Some(state) => vec![Some(self.half(storage, state))],
            None => vec![first],
        }
    }

    /// Writes the idle half of a double buffer, and makes it the current one.
    fn swap_halves(&mut self, region: RegionId, commit: &Commit, state: NodeId) {
        let current = self.half(commit.storage, state);
        let minus_one = self.out.graph.calculate(Prim::Sub, Graph::ZERO, Graph::ONE);
        let idle = Coordinate { affine: Affine { scale: minus_one, offset: Graph::ONE, ..current.affine }, ..current };

        // Nothing reads the idle half, so it can be written as soon as the value exists. A step and its test for
        // convergence then share one sweep, and both ways out of the test find the value written. Only one value can
        // go there early: a path that commits another writes it in its own region.
        let early = self.idle_halves.get(&state).copied();
        if early != Some(commit.value) {
            let region = if early.is_none() { self.node(commit.value).region } else { region };
            self.idle_halves.entry(state).or_insert(commit.value);
            let has_window =
                self.program.storages[commit.storage].double_buffer.as_ref().is_some_and(|it| it.window.is_some());
            let part =
                self.program.updates(Some(state), commit.value).filter(|_| has_window).and_then(|mut all| all.pop());
            let Write { at, place, value, .. } = self.write(commit, part.as_ref(), Some(idle), region);
            self.out.tasks.push(Task { region, nest: at.nest, work: Work::Fill { place, value } });
        }
        let value = self.out.graph.calculate(Prim::Sub, Graph::ONE, current.computed.expect("a half is computed"));
        self.out.regions[region].closing.push(Stmt::Assign { variable: self.halves[&commit.storage], value });
    }

    /// The store of a `part` of a commit's value, which is an array and where it goes, or else of all of it.
    fn write(
        &mut self,
        commit: &Commit,
        part: Option<&(NodeId, Window)>,
        half: Option<Coordinate>,
        region: RegionId,
    ) -> Write {
        let whole = (commit.value, &self.program.storages[commit.storage].shape);
        let (source, shape) = part.map_or(whole, |(new, window)| (*new, &window.shape));
        let at = self.everywhere(source, shape, region);
        let coordinates = part.map_or(at.coordinates.clone(), |(_, window)| self.pick(&window.picks, &at));
        let buffer = self.buffer_of(commit.storage);
        let place = self.place(buffer, &half.into_iter().chain(coordinates).collect::<Vec<_>>(), region);
        let mut value = self.element(source, &at);
        // A store to the caller's array rounds by itself.
        let graph = &self.out.graph;
        if let Some(&[unrounded]) = graph[value].op.as_map(Elementwise::Round)
            && commit.join.is_none()
            && graph[unrounded].ty == graph[value].ty
        {
            value = unrounded;
        }
        Write { source, at, place, value, turn: 0 }
    }
}
