//! Writes out the phases as nested sweeps. Each expression stands in the outermost sweep that has its indices,
//! and folds that do not depend on each other share a pass.
//!
//! ```text
//! sweep i { sweep j { m = max(m, x[i, j]) }   sweep j { s += exp(x[i, j] - m) }   sweep j { y[i, j] = ... } }
//! ```

use super::lower::{Lowered, Task, Work, enrol};
use super::schedule::{Form, Needs, Phase, Schedule};
use super::{Class, Code, Memory, Plan, Role, Start, Stmt, Sweep};
use crate::graph::{Id, Op};
use crate::program::Step;
use std::collections::{BTreeMap, HashMap, HashSet};

pub fn nest(lowered: Lowered, schedules: &[Schedule]) -> Plan {
    let Lowered { code, tasks, openings, closings, body, .. } = lowered;
    let mut readers = vec![HashSet::new(); code.buffers.len()];
    for phase in schedules.iter().flatten() {
        for read in phase.tasks.iter().flat_map(|&task| Needs::of_task(&code, &tasks[task]).reads) {
            readers[code.accesses[read].buffer].insert(phase.tasks[0]);
        }
    }
    let regions = openings.into_iter().zip(schedules).zip(closings).map(|((a, b), c)| (a, b, c)).collect();
    let mut nester =
        Nester { code, classes: Vec::new(), tasks: &tasks, regions, readers, scopes: vec![Scope::default()] };
    let mut body = nester.steps(&body);

    let mut variables = BTreeMap::new();
    Stmt::walk(&body, None, &mut |stmt, _| {
        if let Stmt::Assign { variable, value: id } | Stmt::Read { variable, id } = *stmt {
            variables.insert(variable, nester.code.graph[id].ty);
        }
    });
    body.splice(..0, variables.into_iter().map(|(variable, ty)| Stmt::Declare { variable, ty, start: Start::Zero }));
    Plan { code: nester.code, classes: nester.classes, body, may_replicate: false }
}

#[derive(Default)]
struct Scope {
    stmts: Vec<Stmt>,
    at_hand: HashSet<Id>,
}

struct Nester<'a> {
    code: Code,
    classes: Vec<Class>,
    tasks: &'a [Task],
    regions: Vec<(Vec<Stmt>, &'a Schedule, Vec<Stmt>)>,
    /// For each buffer, the phases that read it, each named by its first task.
    readers: Vec<HashSet<usize>>,
    /// The code outside all sweeps, then each open sweep.
    scopes: Vec<Scope>,
}

/// A store or a feed, and the spaces of the sweeps that are still to be opened round it.
type Sink = (Vec<usize>, Stmt);

impl Nester<'_> {
    fn steps(&mut self, mut steps: &[Step]) -> Vec<Stmt> {
        let outer = Scope { stmts: std::mem::take(&mut self.scopes[0].stmts), at_hand: self.scopes[0].at_hand.clone() };
        while let Some(step) = steps.split_off_first() {
            self.step(step, &mut steps);
        }
        std::mem::replace(&mut self.scopes[0], outer).stmts
    }

    /// Emits `step`, and may take some of those that come `later`.
    fn step(&mut self, step: &Step, later: &mut &[Step]) {
        let stmt = match step {
            Step::Region(region) => return self.region(*region, later),
            Step::If { condition, sides } => {
                self.place(*condition);
                Stmt::If { condition: *condition, sides: sides.each_ref().map(|side| self.steps(side)) }
            }
            Step::Loop { label, body } => Stmt::Loop { label: *label, body: self.steps(body) },
            Step::Jump(jump) => Stmt::Jump(*jump),
        };
        self.scopes[0].stmts.push(stmt);
    }

    fn region(&mut self, region: usize, later: &mut &[Step]) {
        let (opening, schedule, closing) = self.regions[region].clone();
        opening.into_iter().for_each(|stmt| self.emit(stmt));
        let mut tasks = schedule.iter().flat_map(|phase| &phase.tasks).map(|&task| self.tasks[task].work);
        let commits = !closing.is_empty() || tasks.any(|work| matches!(work, Work::Store { turn: Some(_), .. }));
        for level in schedule.chunk_by(|a, b| a.level == b.level) {
            // A region holds the work that follows its exits too, which a loop that is over should not do once more.
            while let Some((exit, rest)) = later.split_first().filter(|(step, _)| !commits && self.is_ready_exit(step))
            {
                *later = rest;
                self.step(exit, later);
            }
            let totals: Vec<_> = level.iter().flat_map(|phase| self.phase(phase)).collect();
            if !totals.is_empty() {
                self.scopes[0].at_hand.extend(&totals);
                self.emit(Stmt::Combine(totals));
            }
        }
        closing.into_iter().for_each(|stmt| self.emit(stmt));
    }

    /// Whether `step` does nothing, or only jumps on a condition that needs no more tasks.
    fn is_ready_exit(&self, step: &Step) -> bool {
        match step {
            Step::Region(region) => {
                let (opening, schedule, closing) = &self.regions[*region];
                opening.is_empty() && schedule.is_empty() && closing.is_empty()
            }
            Step::If { condition, sides } => {
                sides.iter().flatten().all(|step| matches!(step, Step::Jump(_)) || self.is_ready_exit(step))
                    && Needs::of(&self.code, [*condition]).results.into_iter().all(|id| self.is_at_hand(id))
            }
            Step::Jump(_) | Step::Loop { .. } => false,
        }
    }

    /// Adds `stmt` to the innermost scope, after its operands.
    fn emit(&mut self, stmt: Stmt) {
        stmt.operands(&self.code.graph).into_iter().for_each(|operand| self.place(operand));
        let scope = self.scopes.last_mut().expect("the outermost scope stays");
        if let Stmt::Read { id, .. } = stmt {
            scope.at_hand.insert(id);
        }
        scope.stmts.push(stmt);
    }

    fn is_at_hand(&self, id: Id) -> bool {
        self.code.graph.on_host(id)
            || self.scopes.get(self.code.indices(id).depth()).is_some_and(|it| it.at_hand.contains(&id))
    }

    fn place(&mut self, id: Id) {
        if !self.is_at_hand(id) {
            self.code.graph[id].args.clone().into_iter().for_each(|arg| self.place(arg));
            let scope = &mut self.scopes[self.code.indices(id).depth()];
            scope.at_hand.insert(id);
            scope.stmts.push(Stmt::Let(id));
        }
    }

    /// Emits a phase, and returns the reductions that it begins.
    fn phase(&mut self, phase: &Phase) -> Vec<Id> {
        let (mut totals, mut sinks, mut forwarded) = (Vec::new(), Vec::new(), Forwarded::default());
        for task in phase.tasks.iter().map(|&task| &self.tasks[task]) {
            let stmt = match task.work {
                Work::Read(load) => {
                    self.place(load);
                    continue;
                }
                Work::Total(fold) => {
                    totals.push(fold);
                    let args = self.code.graph[fold].args.clone();
                    Stmt::Feed {
                        fold,
                        args: args.into_iter().map(|arg| forwarded.rewrite(&mut self.code, arg)).collect(),
                    }
                }
                Work::Store { place, value, turn } => {
                    let (value, access) =
                        (forwarded.rewrite(&mut self.code, value), self.code.access_of(place).expect("a load"));
                    if turn.is_none() && self.code.buffer_of(access).memory == (Memory::Scratch { doubled: false }) {
                        forwarded.stores.insert(access, value);
                        if self.readers[self.code.accesses[access].buffer]
                            .iter()
                            .all(|&reader| reader == phase.tasks[0])
                        {
                            continue;
                        }
                    }
                    Stmt::Store { place, value }
                }
            };
            sinks.push((task.nest.iter().skip(1).copied().collect(), stmt));
        }
        let role = match phase.form {
            Form::Reads | Form::Flat => Role::Flat,
            Form::Rows => Role::Rows,
            Form::Running(id) if matches!(self.code.graph[id].op, Op::Segment { .. }) => Role::Segments,
            Form::Running(_) => Role::Prefix,
        };
        match phase.space {
            None => sinks.into_iter().for_each(|(_, stmt)| self.emit(stmt)),
            Some(_) if sinks.is_empty() => {}
            Some(space) => {
                // Only flat sweeps are sure to be shared out alike.
                let known = if role == Role::Flat { 0 } else { self.classes.len() };
                let mut candidates = self.classes.split_off(known);
                let class = known + enrol(&mut candidates, Class { space, parent: None, role });
                self.classes.extend(candidates);
                self.sweep(class, totals.clone(), sinks);
            }
        }
        totals
    }

    fn sweep(&mut self, class: usize, folds: Vec<Id>, sinks: Vec<Sink>) {
        self.scopes.push(Scope::default());
        let roots = sinks.iter().flat_map(|(_, stmt)| stmt.operands(&self.code.graph)).collect();
        let (own, deeper): (Vec<_>, Vec<_>) = sinks.into_iter().partition(|(nest, _)| nest.is_empty());
        for ((_, space), (folds, sinks)) in self.passes(roots, deeper) {
            let role = match self.classes[class].role {
                Role::Rows => Role::Inner,
                Role::Segments | Role::Prefix => Role::Values,
                _ => Role::Serial,
            };
            let inner = enrol(&mut self.classes, Class { space, parent: Some(class), role });
            self.sweep(inner, folds, sinks);
        }

        // Stores come last, so that they cannot overwrite what the sweep has yet to read.
        let (stores, feeds): (Vec<_>, Vec<_>) =
            own.into_iter().map(|(_, stmt)| stmt).partition(|it| matches!(it, Stmt::Store { .. }));
        let operands: Vec<_> = feeds.iter().chain(&stores).flat_map(|stmt| stmt.operands(&self.code.graph)).collect();
        operands.into_iter().for_each(|operand| self.place(operand));
        let mut body = self.scopes.pop().expect("it was pushed above").stmts;
        let accesses = |stmts: &[Stmt]| {
            let mut all = Vec::new();
            Stmt::walk(stmts, None, &mut |stmt, _| {
                all.extend(stmt.touch(&self.code).and_then(|it| self.code.access_of(it.0)))
            });
            all
        };
        let is_read = |store: usize| accesses(&body).into_iter().any(|read| self.code.overlap(store, read));
        // Any of a team may read a row's own element, and one thread writes it.
        let must_wait = self.classes[class].role == Role::Rows && accesses(&stores).into_iter().any(is_read);
        body.extend(feeds.into_iter().chain(must_wait.then_some(Stmt::TeamBarrier)).chain(stores));

        let is_inner = self.scopes.len() > 1;
        let outer = self.scopes.last_mut().expect("the outermost scope stays");
        outer.at_hand.extend(folds.iter().filter(|_| is_inner));
        outer.stmts.push(Stmt::Sweep(Sweep { class, folds, body }));
    }

    /// The sweeps directly within the innermost open one, by pass and space, each with its folds and sinks.
    fn passes(&self, roots: Vec<Id>, deeper: Vec<Sink>) -> BTreeMap<(usize, usize), (Vec<Id>, Vec<Sink>)> {
        let (graph, depth) = (&self.code.graph, self.scopes.len() - 1);
        let (mut passes, mut after) = (BTreeMap::<_, (Vec<_>, Vec<_>)>::new(), HashMap::new());
        let first_pass = |after: &HashMap<Id, usize>, operands: &[Id]| {
            operands.iter().filter_map(|id| after.get(id)).max().copied().unwrap_or(0)
        };
        for id in graph.reachable(roots, |id| !self.is_at_hand(id)).into_iter().filter(|&id| !self.is_at_hand(id)) {
            let pass = first_pass(&after, &graph[id].args);
            let space = match graph[id].op {
                Op::Fold { depth: own, space, .. } if own == depth => Some(space),
                Op::Segment { space, .. } | Op::Prefix { space } => Some(space),
                _ => None,
            };
            after.insert(id, pass + usize::from(space.is_some()));
            if let Some(space) = space {
                let (folds, sinks) = passes.entry((pass, space)).or_default();
                folds.push(id);
                sinks.push((Vec::new(), Stmt::Feed { fold: id, args: graph[id].args.clone() }));
            }
        }
        let earliest = deeper.iter().map(|(_, stmt)| first_pass(&after, &stmt.operands(graph)));
        let last = earliest.chain(passes.keys().map(|(pass, _)| *pass)).max().unwrap_or(0);
        deeper
            .into_iter()
            .for_each(|(nest, stmt)| passes.entry((last, nest[0])).or_default().1.push((Vec::new(), stmt)));
        passes
    }
}

/// What a phase stores in scratch memory, it need not read back.
#[derive(Default)]
struct Forwarded {
    stores: HashMap<usize, Id>,
    rewritten: HashMap<Id, Id>,
}

impl Forwarded {
    fn rewrite(&mut self, code: &mut Code, id: Id) -> Id {
        if self.stores.is_empty() || code.indices(id).depth() == 0 {
            return id;
        }
        if let Some(&known) = self.rewritten.get(&id) {
            return known;
        }
        let node = code.graph[id].clone();
        let new = match node.op {
            Op::Load { access, .. } if self.stores.contains_key(&access) => self.stores[&access],
            op => {
                let args = node.args.into_iter().map(|arg| self.rewrite(code, arg)).collect();
                code.add(op, args, node.ty, node.region)
            }
        };
        *self.rewritten.entry(id).or_insert(new)
    }
}
