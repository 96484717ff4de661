//! Turns a region's commits, which all happen at once, into stores that can happen one after another.
//!
//! `x[1..] = x[..-1]` would overwrite what other threads have yet to read, so its value goes through scratch
//! memory. `*x += y` reads each element where it writes it, so it needs nothing.

use super::doubling::{is_step, updates};
use super::lower::{Lowering, Point, Task, Term, Work};
use super::{Dim, Stmt};
use crate::graph::{Graph, Id, Op};
use crate::ops::Prim;
use crate::program::{Commit, Role};

/// A store of the array `source` to all of a buffer, or to the window of an update.
struct Write {
    source: Id,
    at: Point,
    place: Id,
    value: Id,
    turn: usize,
}

impl Lowering<'_> {
    pub fn commit(&mut self, region: usize) {
        let program = self.program;
        let mut writes = Vec::new();
        for commit in &program.regions[region].commits {
            let Commit { storage, value, .. } = *commit;
            let current = self.current(storage, region);
            if current == Some(value) {
                continue;
            }
            if program.storages[storage].role == Role::Status {
                let status = self.scalar(value);
                self.out.closings[region].push(Stmt::Report(status));
            } else if self.is_register(storage) {
                let value = self.scalar(value);
                self.out.closings[region].push(Stmt::Assign { variable: storage, value });
            } else if self.doubled.contains_key(&storage) && is_step(program, region, commit) {
                self.step(region, commit, current.expect("a step reads its state"));
            } else {
                let chain = updates(&program.graph, value, current).map(|chain| chain.into_iter().map(Some).collect());
                for (turn, update) in chain.unwrap_or(vec![None]).into_iter().enumerate() {
                    for side in self.sides(storage, current, region) {
                        writes.push(Write { turn, ..self.write(commit, update, side, region) });
                    }
                }
            }
        }

        let access = |this: &Self, write: &Write| this.out.code.access_of(write.place).expect("a place is a load");
        for write in &writes {
            let code = &self.out.code;
            let is_lost = |read: usize| {
                let mut overwriters = writes.iter().filter(|other| code.overlap(access(self, other), read));
                overwriters.any(|other| write.turn > 0 || other.turn == 0 && !code.aligned(access(self, other), read))
            };
            let is_staged = super::schedule::Needs::of(code, [write.value]).reads.into_iter().any(is_lost);
            let value = if is_staged { self.stored(write.source, &write.at) } else { write.value };
            let work = Work::Store { place: write.place, value, turn: Some(write.turn) };
            self.out.tasks.push(Task { region, nest: write.at.nest.clone(), work });
        }
    }

    /// The sides that a store in place must reach, as the first index of its buffer if that has two.
    fn sides(&mut self, storage: usize, current: Option<Id>, region: usize) -> Vec<Option<Term>> {
        let Some(window) = self.doubled.get(&storage) else { return vec![None] };
        // Steps that write only a window count on the two sides being equal outside it.
        let both = window.is_some();
        if current.is_none() {
            let variable = self.side_variable(storage);
            self.out.closings[region].push(Stmt::Assign { variable, value: Graph::ZERO });
        }
        match current {
            _ if both => vec![Some(Term::fixed(Graph::ZERO)), Some(Term::fixed(Graph::ONE))],
            Some(state) => vec![Some(self.side(storage, state))],
            None => vec![Some(Term::fixed(Graph::ZERO))],
        }
    }

    /// Writes the idle side of a doubled buffer, and makes it the current one.
    fn step(&mut self, region: usize, commit: &Commit, state: Id) {
        let side = self.side(commit.storage, state);
        let back = self.calculate(Prim::Sub, Graph::ZERO, Graph::ONE);
        let idle = Term { dim: Dim { scale: back, offset: Graph::ONE, ..side.dim }, ..side };
        // Nothing reads the idle side, so it can be written as soon as the value exists: in the sweep of a test
        // for convergence, for one, whichever way the test then goes.
        let is_first = !self.ahead.contains_key(&state);
        if is_first || self.ahead[&state] != commit.value {
            let region = if is_first { self.node(commit.value).region } else { region };
            self.ahead.entry(state).or_insert(commit.value);
            let update = self.doubled[&commit.storage].as_ref().map(|_| commit.value);
            let Write { at, place, value, .. } = self.write(commit, update, Some(idle), region);
            self.out.tasks.push(Task { region, nest: at.nest, work: Work::Store { place, value, turn: None } });
        }
        let value = self.calculate(Prim::Sub, Graph::ONE, side.operand.expect("a side is computed"));
        let variable = self.side_variable(commit.storage);
        self.out.closings[region].push(Stmt::Assign { variable, value });
    }

    fn write(&mut self, commit: &Commit, update: Option<Id>, side: Option<Term>, region: usize) -> Write {
        let program = self.program;
        let source = update.map_or(commit.value, |update| program.graph[update].args[1]);
        let shape =
            if update.is_some() { &program.graph[source].shape } else { &program.storages[commit.storage].shape };
        let at = self.everywhere(source, shape, region);
        let terms = update.map_or(at.terms.clone(), |update| self.picked(&program.graph[update], &at));
        let buffer = self.home(commit.storage);
        let place = self.place(buffer, &side.into_iter().chain(terms).collect::<Vec<_>>(), region);
        let mut value = self.value(source, &at);
        // A last store, which is to the caller's array, rounds by itself.
        let (code, node) = (&self.out.code, &self.out.code.graph[value]);
        if commit.join.is_none() && node.op == Op::Round && code.graph[node.args[0]].ty == node.ty {
            value = node.args[0];
        }
        Write { source, at, place, value, turn: 0 }
    }
}
