//! Writes the phases out as nested sweeps. Each expression stands in the outermost sweep that has its indices, and
//! folds that do not depend on each other share a sweep.
//!
//! ```text
//! t0 over [x.0] over [x.1]:  y[i, j] = exp(x[i, j] - m) / (Sum of exp(x[i, j] - m)),  where m = Max of x[i, j]
//! ```
//! becomes
//! ```text
//! sweep i { sweep j { feed m with x[i, j] }   sweep j { feed s with exp(x[i, j] - m) }   sweep j { y[i, j] = .. } }
//! ```

use super::needs::Needs;
use crate::array_ir::{RegionId, Step};
use crate::contract::DomainKind;
use crate::dag::find_or_push;
use crate::loop_ir::{Domain, DomainId, ExprId, Graph, Phase, PhaseKind, Plan, RegionCode, SpaceId};
use crate::loop_ir::{Stmt, Store, Sweep, Task, TaskId, Tasks, Turns, Work, walk};
use index_vec::IndexVec;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub fn nest(tasks: Tasks) -> Plan {
    let Tasks { graph, interface, tasks, regions, body } = tasks;
    let open = vec![OpenBody::default()];
    let mut nester = Nester { graph, domains: IndexVec::new(), tasks: &tasks, regions: &regions, open };
    let body = nester.within(|nester| nester.steps(&body));

    let variables: BTreeSet<_> = walk(&body).filter_map(|(stmt, _)| stmt.variable()).collect();
    let body = variables.into_iter().map(|variable| Stmt::Declare { variable, copy_of: None }).chain(body).collect();
    Plan {
        graph: nester.graph,
        interface,
        domains: nester.domains,
        body,
        stored: Vec::new(),
        accesses: IndexVec::new(),
    }
}

/// A body that is being written.
#[derive(Default)]
struct OpenBody {
    stmts: Vec<Stmt>,
    /// The values that are in scope there.
    computed: HashSet<ExprId>,
}

struct Nester<'a> {
    graph: Graph,
    domains: IndexVec<DomainId, Domain>,
    tasks: &'a IndexVec<TaskId, Task>,
    regions: &'a IndexVec<RegionId, RegionCode>,
    /// The code outside all sweeps, and then the body of each open sweep. So a value's depth says where it goes.
    open: Vec<OpenBody>,
}

/// A store or a feed: a statement that expressions are computed for.
struct Sink {
    stmt: Stmt,
    /// The space of a sweep that is still to be opened round it.
    columns: Option<SpaceId>,
}

/// What orders the sweeps within one: their round, the condition under which they are needed, and their space.
type SweepKey = (usize, Reverse<Option<ExprId>>, SpaceId);

/// A sweep that is still to be written.
#[derive(Default)]
struct Pending {
    folds: Vec<ExprId>,
    sinks: Vec<Sink>,
}

impl Nester<'_> {
    /// The statements that `write` adds, as a body of their own.
    fn within(&mut self, write: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let outer =
            OpenBody { stmts: std::mem::take(&mut self.open[0].stmts), computed: self.open[0].computed.clone() };
        write(self);
        std::mem::replace(&mut self.open[0], outer).stmts
    }

    fn steps(&mut self, mut steps: &[Step<ExprId>]) {
        while let Some(step) = steps.split_off_first() {
            self.step(step, &mut steps);
        }
    }

    /// Writes `step`, and may take some of those that come `later`.
    fn step(&mut self, step: &Step<ExprId>, later: &mut &[Step<ExprId>]) {
        let stmt = match step {
            Step::Region(region) => return self.region(*region, later),
            Step::If { condition, sides } => {
                self.compute(*condition);
                Stmt::If {
                    condition: *condition,
                    sides: sides.each_ref().map(|side| self.within(|this| this.steps(side))),
                }
            }
            Step::Loop { label, body } => Stmt::Loop { label: *label, body: self.within(|this| this.steps(body)) },
            Step::Jump(jump) => Stmt::Jump(*jump),
        };
        self.open[0].stmts.push(stmt);
    }

    fn region(&mut self, region: RegionId, later: &mut &[Step<ExprId>]) {
        let RegionCode { opening, phases, closing } = &self.regions[region];
        opening.iter().for_each(|stmt| self.emit(stmt.clone()));
        let mut stores = phases.iter().flat_map(|phase| &phase.tasks).flat_map(|&task| self.tasks[task].work.stores());
        let commits = !closing.is_empty() || stores.any(|store| self.may_outlast_exit(store));
        for level in phases.chunk_by(|a, b| a.level == b.level) {
            // `simplify` has moved work up from behind a loop's exits into this region. A loop that is over should not
            // do that work once more, so each exit comes as soon as its condition is known.
            while let Some((exit, rest)) = later.split_first().filter(|(step, _)| !commits && self.is_ready_exit(step))
            {
                *later = rest;
                self.step(exit, later);
            }
            let mut totals = Vec::new();
            for phase in level {
                match phase.guard {
                    Some(guard) => self.guarded(phase, guard),
                    None => totals.extend(self.phase(phase)),
                }
            }
            self.combine(totals);
        }
        closing.iter().for_each(|stmt| self.emit(stmt.clone()));
    }

    /// Whether a path that leaves the loop may need what `store` writes, although that path has no task.
    fn may_outlast_exit(&self, store: &Store) -> bool {
        self.graph.load(store.place).version > 0
    }

    fn combine(&mut self, totals: Vec<ExprId>) {
        if !totals.is_empty() {
            self.open[0].computed.extend(&totals);
            self.emit(Stmt::Combine(totals));
        }
    }

    /// Writes a phase under an `if`. Its totals leave that through variables.
    fn guarded(&mut self, phase: &Phase, guard: ExprId) {
        self.compute(guard);
        let mut reads = Vec::new();
        let side = self.within(|this| {
            let totals = this.phase(phase);
            this.combine(totals.clone());
            for id in totals {
                let variable = this.graph.scalar_variable(this.graph[id].ty);
                this.emit(Stmt::Assign { variable, value: id });
                reads.push(Stmt::Read { id, variable });
            }
        });
        self.emit(Stmt::If { condition: guard, sides: [side, Vec::new()] });
        reads.into_iter().for_each(|read| self.emit(read));
    }

    /// Whether `step` does nothing, or only jumps on a condition that needs no more tasks.
    fn is_ready_exit(&self, step: &Step<ExprId>) -> bool {
        match step {
            Step::Region(region) => {
                let RegionCode { opening, phases, closing } = &self.regions[*region];
                opening.is_empty() && phases.is_empty() && closing.is_empty()
            }
            Step::If { condition, sides } => {
                sides.iter().flatten().all(|step| matches!(step, Step::Jump(_)) || self.is_ready_exit(step))
                    && Needs::of(&self.graph, [*condition]).results.into_iter().all(|id| self.is_computed(id))
            }
            Step::Jump(_) | Step::Loop { .. } => false,
        }
    }

    /// Adds `stmt` to the innermost open body, after its operands.
    fn emit(&mut self, stmt: Stmt) {
        stmt.operands(&self.graph).into_iter().for_each(|operand| self.compute(operand));
        let body = self.open.last_mut().expect("the outermost body stays open");
        if let Stmt::Read { id, .. } = stmt {
            body.computed.insert(id);
        }
        body.stmts.push(stmt);
    }

    fn is_computed(&self, id: ExprId) -> bool {
        self.graph.on_host(id) || self.open.get(self.graph.depth(id)).is_some_and(|body| body.computed.contains(&id))
    }

    /// Computes `id` in the outermost open body that can. The folds that it needs must have had their sweeps.
    fn compute(&mut self, id: ExprId) {
        if !self.is_computed(id) {
            self.graph.operands(id).to_vec().into_iter().for_each(|operand| self.compute(operand));
            let body = &mut self.open[self.graph.depth(id)];
            body.computed.insert(id);
            body.stmts.push(Stmt::Let(id));
        }
    }

    /// Writes a phase, and returns the totals that it begins.
    fn phase(&mut self, phase: &Phase) -> Vec<ExprId> {
        let (mut pending, mut forwarding) = (Pending::default(), Forwarding::default());
        for task in phase.tasks.iter().map(|&task| &self.tasks[task]) {
            let columns = task.nest.get(1).copied();
            match &task.work {
                Work::Read(load) => self.compute(*load),
                Work::Total(total) => {
                    pending.folds.push(*total);
                    let stmt = self.feed(*total, |graph, id| forwarding.rewrite(graph, id));
                    pending.sinks.push(Sink { stmt, columns });
                }
                Work::Stores(stores) => {
                    let rewrite = |it: &Store| Store { value: forwarding.rewrite(&mut self.graph, it.value), ..*it };
                    for Store { place, value } in stores.iter().map(rewrite).collect::<Vec<_>>() {
                        let is_replaced = |sink: &Sink| matches!(sink.stmt, Stmt::Store { place: earlier, .. } if self.graph.is_same_place(earlier, place));
                        pending.sinks.retain(|sink| !is_replaced(sink));
                        pending.sinks.push(Sink { stmt: Stmt::Store { place, value }, columns });
                        forwarding.add(Store { place, value });
                    }
                }
            }
        }
        let totals = pending.folds.clone();
        match phase.space {
            None => pending.sinks.into_iter().for_each(|sink| self.emit(sink.stmt)),
            Some(_) if pending.sinks.is_empty() => {}
            Some(space) => {
                let domain = self.outermost_domain(space, phase.kind);
                self.sweep(domain, pending);
            }
        }
        totals
    }

    /// Only flat sweeps of one space are sure to be dealt out alike, so any other has a domain to itself.
    fn outermost_domain(&mut self, space: SpaceId, kind: PhaseKind) -> DomainId {
        let kind = match kind {
            PhaseKind::Reads | PhaseKind::Flat => {
                return find_or_push(&mut self.domains, Domain::new(space, None, DomainKind::Flat));
            }
            PhaseKind::Rows => DomainKind::Rows,
            PhaseKind::Collective(id) => DomainKind::Results(self.graph.collective(id).kind),
        };
        self.domains.push(Domain::new(space, None, kind))
    }

    /// The statement that feeds a fold or a collective its own operands, as `rewrite` changes them.
    fn feed(&mut self, fold: ExprId, mut rewrite: impl FnMut(&mut Graph, ExprId) -> ExprId) -> Stmt {
        let (value, position) = self.graph[fold].op.fed().expect("it is fed");
        let value = rewrite(&mut self.graph, value);
        Stmt::Feed { fold, value, position: position.map(|position| rewrite(&mut self.graph, position)) }
    }

    fn sweep(&mut self, domain: DomainId, Pending { folds, sinks }: Pending) {
        let lengths = self.graph.lengths(self.domains[domain].space);
        lengths.iter().for_each(|&length| self.compute(length));
        self.open.push(OpenBody::default());
        let roots = sinks.iter().flat_map(|sink| sink.stmt.operands(&self.graph)).collect();
        let (own, deeper): (Vec<_>, Vec<_>) = sinks.into_iter().partition(|sink| sink.columns.is_none());
        let inner_kind = match self.domains[domain].kind {
            DomainKind::Rows => DomainKind::Inner,
            DomainKind::Results(_) => DomainKind::Values,
            DomainKind::Flat | DomainKind::Inner | DomainKind::Values | DomainKind::Serial => DomainKind::Serial,
        };
        for ((_, _, space), pending) in self.inner_sweeps(roots, deeper) {
            let inner = find_or_push(&mut self.domains, Domain::new(space, Some(domain), inner_kind));
            self.sweep(inner, pending);
        }

        // Stores come last, so that they cannot overwrite what the sweep has yet to read.
        let (stores, feeds): (Vec<_>, Vec<_>) =
            own.into_iter().map(|sink| sink.stmt).partition(|it| matches!(it, Stmt::Store { .. }));
        let operands: Vec<_> = feeds.iter().chain(&stores).flat_map(|stmt| stmt.operands(&self.graph)).collect();
        operands.into_iter().for_each(|operand| self.compute(operand));
        let (graph, mut body) = (&self.graph, self.open.pop().expect("it was opened above").stmts);
        // Every thread of a row's team may read an element that belongs to the row, and only one writes it.
        let is_read = |store: ExprId| graph.touches(&body).any(|read| graph.may_overlap(store, read.id, Turns::Same));
        let must_wait =
            self.domains[domain].kind == DomainKind::Rows && graph.touches(&stores).any(|it| is_read(it.id));
        body.extend(feeds.into_iter().chain(must_wait.then_some(Stmt::TeamBarrier)).chain(stores));

        let is_inner = self.open.len() > 1;
        let outer = self.open.last_mut().expect("the outermost body stays open");
        outer.computed.extend(folds.iter().filter(|_| is_inner));
        outer.stmts.push(Stmt::Sweep(Sweep { domain, folds, lengths, body }));
    }

    /// The sweeps directly within the innermost open one, in order: those of the folds that `roots` need, and those of
    /// the `deeper` sinks. Each has a *round*, which is the number of sweeps that must end, one after another, before
    /// it can begin. Those of one round and one space are one sweep, unless they are needed under different conditions.
    fn inner_sweeps(&mut self, roots: Vec<ExprId>, deeper: Vec<Sink>) -> BTreeMap<SweepKey, Pending> {
        let (mut sweeps, depth) = (BTreeMap::<_, Pending>::new(), self.open.len() - 1);
        // For each value, the first round that can use it.
        let mut ready = HashMap::new();
        let round_of = |ready: &HashMap<ExprId, usize>, operands: &[ExprId]| {
            operands.iter().filter_map(|id| ready.get(id)).max().copied().unwrap_or(0)
        };
        let mut needed = self.graph.reachable(roots, |id| !self.is_computed(id));
        needed.retain(|&id| !self.is_computed(id));
        for id in needed {
            let round = round_of(&ready, self.graph.operands(id));
            let space = self.graph[id].op.sweep().filter(|&(own, _)| own == depth).map(|(_, space)| space);
            ready.insert(id, round + usize::from(space.is_some()));
            if let Some(space) = space {
                let condition = self.graph[id].op.as_fold().and_then(|fold| self.graph.origins[fold.origin].condition);
                let sweep = sweeps.entry((round, Reverse(condition), space)).or_default();
                sweep.folds.push(id);
                sweep.sinks.push(Sink { stmt: self.feed(id, |_, operand| operand), columns: None });
            }
        }
        // The sinks go in the last round, since a store may overwrite what the other rounds read.
        let earliest = deeper.iter().map(|sink| round_of(&ready, &sink.stmt.operands(&self.graph)));
        let last = earliest.chain(sweeps.keys().map(|&(round, ..)| round)).max().unwrap_or(0);
        for Sink { stmt, columns } in deeper {
            let space = columns.expect("it is deeper");
            sweeps.entry((last, Reverse(None), space)).or_default().sinks.push(Sink { stmt, columns: None });
        }
        sweeps
    }
}

/// Store-to-load forwarding: what a phase stores, it need not read back. Nor could it, as its stores come last.
#[derive(Default)]
struct Forwarding {
    stores: Vec<Store>,
    rewritten: HashMap<ExprId, ExprId>,
}

impl Forwarding {
    fn add(&mut self, store: Store) {
        self.stores.push(store);
        self.rewritten.clear();
    }

    fn rewrite(&mut self, graph: &mut Graph, id: ExprId) -> ExprId {
        if self.stores.is_empty() || graph.depth(id) == 0 {
            return id;
        }
        if let Some(&known) = self.rewritten.get(&id) {
            return known;
        }
        let is_load = graph[id].op.as_load().is_some();
        let stored = self.stores.iter().rfind(|store| is_load && graph.is_same_place(store.place, id));
        let new = stored.map(|store| store.value).unwrap_or_else(|| {
            let mut expr = graph[id].clone();
            expr.op.visit_operands(|operand| *operand = self.rewrite(graph, *operand));
            graph.replace(id, expr)
        });
        *self.rewritten.entry(id).or_insert(new)
    }
}
