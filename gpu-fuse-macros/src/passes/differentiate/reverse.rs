//! The way back, from an output to its variables, through straight code, branches and loops.

use super::Rewriter;
use super::adjoints::Adjoint;
use super::blocks::{Item, Loop};
use super::paths::{End, Path, Stage};
use crate::array_ir::{Graph, Jump, NodeId, Op, OpenLoop, StorageId};
use crate::ops::{Elementwise, Prim};
use crate::types::Ty;
use std::collections::{BTreeSet, HashMap};
use std::mem::replace;

/// What an adjoint belongs to. An array and its updates share the memory of their adjoints, so that an assignment to a
/// part costs only that part on the way back too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Variable(StorageId),
    Value(NodeId),
}

/// The adjoint of what a path commits to each storage.
type Seeds = HashMap<StorageId, Adjoint>;

/// Old nodes, each with the storage that carries its adjoint through a loop or an `if`.
type Carried = Vec<(NodeId, StorageId)>;

impl Rewriter<'_> {
    /// Goes back over `items`, which have been copied, and defines the request's gradients.
    pub(super) fn find_gradients(&mut self, items: &[Item]) {
        let output = self.request.output;
        let one = self.ir.integer(1, self.old.graph[output].ty);
        self.add(output, Adjoint::dense(one));
        items.iter().rev().for_each(|item| self.reverse_item(item));
        for (variable, gradient) in self.request.gradients.clone() {
            self.copies[gradient] = Some(self.total_or_zero(variable));
        }
    }

    fn reverse_item(&mut self, item: &Item) {
        if !item.results().iter().any(|result| self.terms.contains_key(result)) {
            return;
        }
        match item {
            &Item::Node(id) => self.reverse_node(id),
            Item::Loop(own) if own.repeats() => self.reverse_loop(own),
            Item::Branch { .. } | Item::Loop(_) => {
                let seed = |&state: &NodeId| Some((self.storage_of(state), self.total(state)?));
                let seeds = item.results().iter().filter_map(seed).collect();
                self.reverse_path(&Path::of_item(&self.old.graph, item), &seeds);
            }
            Item::Output(_) | Item::Exit { .. } => unreachable!("it has no results"),
        }
    }

    fn reverse_node(&mut self, id: NodeId) {
        match self.old.graph[id].op {
            _ if self.request.gradients.iter().any(|&(variable, _)| variable == id) => {}
            Op::View { source, .. } => self.reverse_view(id, source),
            Op::Update { old, new, .. } => self.reverse_update(id, old, new),
            Op::Map(Elementwise::Cast | Elementwise::Round, ref operands) => {
                let adjoint = self.total(id).expect("it has terms");
                let value = self.ir.cast(adjoint.value, self.old.graph[operands[0]].ty);
                self.add(operands[0], adjoint.with(value));
            }
            Op::Map(..) | Op::Reduce { .. } => self.reverse_by_formulas(id),
            Op::Collective(collective) => self.reverse_collective(id, collective),
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) => {
                unreachable!("it is constant")
            }
            Op::Counter { .. } | Op::Position | Op::Blank => unreachable!("it is constant"),
        }
    }

    fn storage_of(&self, state: NodeId) -> StorageId {
        let Op::State(storage) = self.old.graph[state].op else { unreachable!("it is a state") };
        storage
    }

    /// Computes the values on `path` again, and then goes back over them.
    fn reverse_path(&mut self, path: &Path, seeds: &Seeds) {
        let outer = self.copier.recomputing.replace(HashMap::new());
        for stage in &path.stages {
            match *stage {
                Stage::Item(item) => self.copy_item(item, true),
                Stage::Bind { state, value } => self.copies[state] = self.copies[value],
            }
        }
        match &path.end {
            End::Commits(commits) => {
                for commit in *commits {
                    seeds.get(&commit.storage).into_iter().for_each(|seed| self.add(commit.value, seed.clone()));
                }
            }
            End::Fork(condition, sides) => self.reverse_fork(self.copy_of(*condition), sides, seeds),
        }
        for stage in path.stages.iter().rev() {
            match *stage {
                Stage::Item(item) => self.reverse_item(item),
                Stage::Bind { state, value } => self.total(state).into_iter().for_each(|it| self.add(value, it)),
            }
        }
        self.copier.recomputing = outer;
    }

    fn reverse_fork(&mut self, condition: NodeId, sides: &[Path; 2], seeds: &Seeds) {
        let used = self.used_from_outside(sides, &[]);
        for &id in &used {
            self.total(id).into_iter().for_each(|adjoint| self.add(id, adjoint));
        }
        let (carried, outer) = self.carry(&used);
        let join = self.ir.new_join();
        let sides = sides.each_ref().map(|side| {
            let (open, terms, tapes) = (self.ir.begin_side(), self.terms.clone(), self.tapes.clone());
            self.reverse_path(side, seeds);
            let values = self.totals(&carried);
            self.ir.commit(join, &values);
            (self.terms, self.tapes) = (terms, tapes);
            self.ir.end_side(open)
        });
        self.ir.branch(condition, sides);
        self.ir.resume(join, &[]);
        self.resume_adjoints(&carried);
        self.adjoint_storages = outer;
    }

    /// A loop over the same turns, last first.
    fn reverse_loop(&mut self, own: &Loop) {
        let graph = &self.old.graph;
        let counting = own.counting(graph).expect("the program has been checked");
        let path = Path::of_block(graph, &own.body, counting.tests);
        let variables: Vec<_> = own.head.states.iter().copied().filter(|&state| self.activity.has(state)).collect();
        // After its last turn, the loop hands on what its head has.
        for &state in &variables {
            let last = own.exit.states.iter().find(|&&last| graph[last].op == graph[state].op);
            last.and_then(|&last| self.total(last)).into_iter().for_each(|adjoint| self.add(state, adjoint));
        }
        let used = self.used_from_outside(std::slice::from_ref(&path), &variables);
        let (carried, outer) = self.carry(&[&variables[..], &used].concat());
        let counter = self.ir.new_variable(Ty::Usize, Vec::new());
        let values = [self.totals(&carried), vec![(counter, Graph::ZERO)]].concat();
        let open = self.ir.begin_loop(&values);

        let taken = self.ir.resume(open.head, &[counter])[0];
        let states = self.resume_adjoints(&carried);
        // A loop that a fault has ended has not filled its tapes.
        if self.old.status.is_some() {
            let none = self.ir.integer(0, Ty::Fault);
            let is_sound = self.ir.unchecked(Prim::Eq, &[self.copy_of(self.request.status), none]);
            self.break_unless(is_sound, &open, &states);
        }
        let forwards = self.ir.range(Graph::ZERO, Some(self.copy_of(counting.count)), false);
        let (has_more, backwards) = (self.ir.has_more(&forwards, taken), self.ir.reversed(forwards));
        self.break_unless(has_more, &open, &states);

        let turn = self.ir.nth(&backwards, taken);
        self.begin_turn(own, turn);
        self.copies[counting.turn] = Some(turn);
        let seed = |&state: &NodeId| (self.storage_of(state), self.total(state).expect("it is carried"));
        let seeds = variables.iter().map(seed).collect();
        self.reverse_path(&path, &seeds);
        let values = [self.totals(&carried), vec![(counter, self.ir.unchecked(Prim::Add, &[taken, Graph::ONE]))]];
        self.ir.jump(&open, Jump::Continue(open.label), &values.concat());
        self.tapes.end_replay(own.label);

        let exit = self.ir.end_loop(open);
        self.ir.resume(exit, &[]);
        self.resume_adjoints(&carried);
        self.adjoint_storages = outer;
        for state in variables {
            let first = own.entry.iter().find(|commit| commit.storage == self.storage_of(state));
            let adjoint = self.total(state).expect("it is carried");
            self.add(first.expect("each variable has a first value").value, adjoint);
        }
    }

    /// Gives the loop's variables the values that they had on `turn`.
    fn begin_turn(&mut self, own: &Loop, turn: NodeId) {
        self.turns.insert(own.label, turn);
        self.tapes.begin_replay(own.label);
        for &state in &own.head.states {
            let copy = match self.replay(state) {
                _ if self.old.status == Some(self.storage_of(state)) => self.copy_of(self.request.status),
                Some(kept) => kept,
                // Whatever is read of it has a tape of its own.
                None => self.ir.node(Op::Blank, self.old.graph[state].ty, self.shape_of(state)),
            };
            self.copies[state] = Some(copy);
        }
    }

    fn break_unless(&mut self, condition: NodeId, open: &OpenLoop, values: &[(StorageId, NodeId)]) {
        let (is_done, side) = (self.ir.unchecked(Prim::Not, &[condition]), self.ir.begin_side());
        self.ir.jump(open, Jump::Break(open.label), values);
        let side = self.ir.end_side(side);
        self.ir.exit_if(is_done, side);
    }

    /// The active values that `paths` use, and that neither they define nor are among `own`.
    fn used_from_outside(&self, paths: &[Path], own: &[NodeId]) -> Vec<NodeId> {
        let (mut defined, mut used) = (BTreeSet::from_iter(own.iter().copied()), BTreeSet::new());
        let mut visit = |path: &Path| {
            for stage in &path.stages {
                match *stage {
                    Stage::Item(item) => item.nodes().into_iter().for_each(|id| {
                        defined.insert(id);
                        used.extend(self.activity.operands(id));
                    }),
                    Stage::Bind { state, value } => {
                        defined.insert(state);
                        used.insert(value);
                    }
                }
            }
            if let End::Commits(commits) = path.end {
                used.extend(commits.iter().map(|commit| commit.value));
            }
        };
        paths.iter().for_each(|path| path.walk(&mut visit));
        used.difference(&defined).copied().filter(|&id| self.activity.has(id)).collect()
    }

    /// Begins a loop or an `if` that changes the adjoints of `nodes`. Also returns the storages of the one round it.
    fn carry(&mut self, nodes: &[NodeId]) -> (Carried, HashMap<Owner, StorageId>) {
        let (mut carried, mut own) = (Vec::new(), HashMap::new());
        for &id in nodes {
            let first = self.old.history(id).last().expect("it begins with the value");
            let owner = if let Op::State(storage) = self.old.graph[first].op {
                Owner::Variable(storage)
            } else {
                Owner::Value(first)
            };
            // A storage can be written here only if all the loops round this carry it, as the innermost's are.
            let shape = self.shape_of(id);
            let is_free = |storage: &StorageId| !own.contains_key(&owner) && self.ir.storage_shape(*storage) == shape;
            let known = self.adjoint_storages.get(&owner).copied().filter(is_free);
            let storage = known.unwrap_or_else(|| self.ir.new_variable(self.old.graph[id].ty, shape));
            own.entry(owner).or_insert(storage);
            carried.push((id, storage));
        }
        (carried, replace(&mut self.adjoint_storages, own))
    }

    fn totals(&mut self, carried: &Carried) -> Vec<(StorageId, NodeId)> {
        carried.iter().map(|&(id, storage)| (storage, self.total_or_zero(id))).collect()
    }

    /// After a join, the adjoints are what their storages hold.
    fn resume_adjoints(&mut self, carried: &Carried) -> Vec<(StorageId, NodeId)> {
        let resume = |&(id, storage): &(NodeId, StorageId)| {
            let state = self.ir.state(storage);
            self.terms.remove(&id);
            self.add(id, Adjoint::dense(state).with_gaps());
            (storage, state)
        };
        carried.iter().map(resume).collect()
    }
}
