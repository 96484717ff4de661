//! Prints both forms of the loop IR.
//!
//! `i0` is the index of the outermost sweep, `j0` of one within it, and `i1` the outermost sweep's second axis. Host
//! values stand where they are used, and `x.0` is the first extent of the parameter `x`.

use super::{Affine, ExprId, Graph, Interface, Layout, Load, Memory, Op, Plan, SpaceId, Stmt};
use super::{Store, SubscriptId, TaskId, Tasks, Term, Work};
use crate::array_ir::{RegionId, Step};
use crate::text::{Text, list, put};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

impl fmt::Display for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(&self.graph, &self.interface);
        printer.steps(self, &self.body);
        f.write_str(&printer.finish())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(&self.graph, &self.interface);
        printer.domains(self);
        printer.accesses(self);
        printer.body(&self.body);
        f.write_str(&printer.finish())
    }
}

impl Layout {
    /// Which words hold what.
    pub fn show(&self, plan: &Plan) -> String {
        let mut printer = Printer { out: Text::default(), ..Printer::new(&plan.graph, &plan.interface) };
        for (domain, words) in self.domains.iter_enumerated() {
            put!(printer, "{}..{}: {domain:?}", words.first, words.end());
        }
        for (access, words) in self.accesses.iter_enumerated() {
            put!(printer, "{}..{}: {access:?}", words.first, words.end());
        }
        for (word, &scalar) in (crate::contract::first_scalar(self.words, self.scalars.len())..).zip(&self.scalars) {
            put!(printer, "{word}: {}", printer.operand(scalar));
        }
        printer.finish()
    }
}

struct Printer<'a> {
    graph: &'a Graph,
    interface: &'a Interface,
    /// The expressions that the tasks so far have shown.
    shown: BTreeSet<ExprId>,
    /// The host values that have stood as their ids.
    elided: RefCell<BTreeSet<ExprId>>,
    out: Text,
}

impl<'a> Printer<'a> {
    /// A printer that has listed the buffers.
    fn new(graph: &'a Graph, interface: &'a Interface) -> Self {
        let mut printer =
            Printer { graph, interface, shown: BTreeSet::new(), elided: RefCell::default(), out: Text::default() };
        for (id, buffer) in graph.buffers.iter_enumerated() {
            let name = match buffer.memory {
                Memory::DoubleBuffer => "double buffer",
                Memory::Workspace => "workspace",
                Memory::Scratch | Memory::Copy { .. } if buffer.is_by_columns => "scratch, by columns",
                Memory::Scratch | Memory::Copy { .. } => "scratch",
                Memory::Operand { .. } | Memory::Result(_) | Memory::Positions => &buffer.name,
            };
            let slot = if buffer.slot == id { String::new() } else { format!(", after {:?}", buffer.slot) };
            let loops = if buffer.has_row_loops { ", with a loop in each row" } else { "" };
            put!(printer, "{id:?}: {}[{}] = {name}{loops}{slot}", buffer.ty, printer.operands(&buffer.shape));
        }
        if let Some(condition) = interface.suits {
            put!(printer, "only if {}", printer.operand(condition));
        }
        printer
    }

    fn finish(mut self) -> String {
        // Operands have lower ids than their users, so none is defined twice.
        while let Some(id) = self.elided.get_mut().pop_last() {
            put!(self, "where {id:?} = {}", self.operand(id));
        }
        self.out.finish()
    }

    fn steps(&mut self, tasks: &Tasks, steps: &[Step<ExprId>]) {
        for step in steps {
            match step {
                Step::Region(region) => self.region(tasks, *region),
                Step::If { condition, sides: [taken, other] } => {
                    self.define([*condition]);
                    put!(self, open "if {} {{", self.operand(*condition));
                    self.steps(tasks, taken);
                    if !other.is_empty() {
                        put!(self, reopen "}} else {{");
                        self.steps(tasks, other);
                    }
                    put!(self, close "}}");
                }
                Step::Loop { label, body } => {
                    put!(self, open "{label:?}: loop {{");
                    self.steps(tasks, body);
                    put!(self, close "}}");
                }
                Step::Jump(jump) => put!(self, "{} {:?}", jump.keyword(), jump.label()),
            }
        }
    }

    fn region(&mut self, tasks: &Tasks, region: RegionId) {
        let code = &tasks.regions[region];
        put!(self, "{region:?}:");
        self.body(&code.opening);
        if code.phases.is_empty() {
            tasks.tasks.indices().filter(|&id| tasks.tasks[id].region == region).for_each(|id| self.task(tasks, id));
        }
        for phase in &code.phases {
            put!(self, open "level {}, {:?} {{", phase.level, phase.kind);
            phase.tasks.iter().for_each(|&id| self.task(tasks, id));
            put!(self, close "}}");
        }
        for stmt in &code.closing {
            self.define(stmt.operands(self.graph));
            self.stmt(stmt);
        }
    }

    fn task(&mut self, tasks: &Tasks, id: TaskId) {
        let task = &tasks.tasks[id];
        let nest: String = task.nest.iter().map(|&space| format!(" over {}", self.space(space))).collect();
        self.define(task.guard);
        let guard = task.guard.map_or(String::new(), |guard| format!(" if {}", self.operand(guard)));
        put!(self, open "{id:?}{nest}{guard} {{");
        match task.work {
            Work::Read(value) | Work::Total(value) => {
                self.shown.remove(&value);
                self.define([value]);
            }
            Work::Stores(ref stores) => {
                let stores = stores.iter().map(|&Store { place, value }| Stmt::Store { place, value });
                self.define(stores.clone().flat_map(|store| store.operands(self.graph)).collect::<Vec<_>>());
                stores.for_each(|store| self.stmt(&store));
            }
        }
        put!(self, close "}}");
    }

    /// Shows each expression that `roots` need, unless it has been shown.
    fn define(&mut self, roots: impl IntoIterator<Item = ExprId>) {
        let graph = self.graph;
        let is_new = |id: ExprId| !graph.on_host(id) && !self.shown.contains(&id);
        let new: Vec<_> = graph.reachable(roots, is_new).into_iter().filter(|&id| is_new(id)).collect();
        new.into_iter().for_each(|id| self.stmt(&Stmt::Let(id)));
    }

    fn domains(&mut self, plan: &Plan) {
        for (id, domain) in plan.domains.iter_enumerated() {
            let mut notes = vec![format!("{:?} over {}", domain.kind, self.space(domain.space))];
            notes.extend(domain.parent.map(|parent| format!("in {parent:?}")));
            notes.extend(domain.is_replicable.then(|| "replicable".into()));
            notes.extend(domain.reused.iter().map(|id| format!("reuses {id:?}")));
            notes.extend(domain.shifted_sums.iter().map(|(sum, max)| format!("{sum:?} is shifted by {max:?}")));
            put!(self, "{id:?} = {}", list(notes));
        }
    }

    fn accesses(&mut self, plan: &Plan) {
        for (id, access) in plan.accesses.iter_enumerated() {
            let mut notes = vec![self.subscript(access.subscript, &[])];
            notes.extend(access.domain.map(|domain| format!("in {domain:?}")));
            let flags = [(access.reads, "read"), (access.writes, "written"), (access.is_batched, "batched")];
            notes.extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, word)| word.into()));
            notes.extend(access.on_chip.map(|how| format!("on chip: {how:?}")));
            put!(self, "{id:?} = {}", list(notes));
        }
    }

    fn body(&mut self, body: &[Stmt]) {
        body.iter().for_each(|stmt| self.stmt(stmt));
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(id) => {
                self.shown.insert(id);
                put!(self, "{id:?}: {} = {}", self.graph[id].ty, self.operation(id));
            }
            Stmt::Read { id, variable } => {
                self.shown.insert(id);
                put!(self, "{id:?}: {} = {variable:?}", self.graph[id].ty);
            }
            Stmt::Declare { variable, copy_of } => {
                let (own, start) =
                    (self.graph.variables[variable], copy_of.map_or(String::new(), |it| format!(" = {it:?}")));
                put!(
                    self,
                    "var {variable:?}: {}{start}{}",
                    own.ty,
                    if own.indices.depth() > 0 { ", per element" } else { "" }
                );
            }
            Stmt::Assign { variable, value } => put!(self, "{variable:?} = {}", self.operand(value)),
            Stmt::Store { place, value } => put!(self, "{} = {}", self.operation(place), self.operand(value)),
            Stmt::Feed { fold, value, position } => {
                let position = position.map_or(String::new(), |position| format!(" at {}", self.operand(position)));
                put!(self, "feed {fold:?} with {}{position}", self.operand(value));
            }
            Stmt::Sweep(ref sweep) => {
                let folds: String =
                    sweep.folds.iter().map(|&id| format!(", {id:?} = {}", self.accumulator(id))).collect();
                put!(self, open "sweep {:?}{folds} {{", sweep.domain);
                self.body(&sweep.body);
                put!(self, close "}}");
            }
            Stmt::Combine(ref totals) => put!(self, "combine {}", self.operands(totals)),
            Stmt::Check(ref totals) => put!(self, "check {}", self.operands(totals)),
            Stmt::Agree(status) => put!(self, "agree on {status:?}"),
            Stmt::Solo(ref body) => {
                put!(self, open "solo {{");
                self.body(body);
                put!(self, close "}}");
            }
            Stmt::Barrier => put!(self, "barrier"),
            Stmt::TeamBarrier => put!(self, "team barrier"),
            Stmt::If { condition, sides: [ref taken, ref other] } => {
                put!(self, open "if {} {{", self.operand(condition));
                self.body(taken);
                if !other.is_empty() {
                    put!(self, reopen "}} else {{");
                    self.body(other);
                }
                put!(self, close "}}");
            }
            Stmt::Loop { label, ref body } => {
                put!(self, open "{label:?}: loop {{");
                self.body(body);
                put!(self, close "}}");
            }
            Stmt::Jump(jump) => put!(self, "{} {:?}", jump.keyword(), jump.label()),
            Stmt::Log(print, ref values) => put!(self, "log {print:?}: {}", self.operands(values)),
            Stmt::Report(status) => put!(self, "report {}", self.operand(status)),
        }
    }

    fn operand(&self, id: ExprId) -> String {
        self.operand_within(id, 3)
    }

    /// Host values share operands, so spelling one out in full could take exponential room. Past `levels`, a part
    /// stands as its id, and is defined at the end.
    fn operand_within(&self, id: ExprId, levels: usize) -> String {
        match &self.graph[id].op {
            _ if !self.graph.on_host(id) => format!("{id:?}"),
            Op::Map(..) if levels == 0 => {
                self.elided.borrow_mut().insert(id);
                format!("{id:?}")
            }
            Op::Map(operation, operands) => {
                format!("{operation}({})", list(operands.iter().map(|&it| self.operand_within(it, levels - 1))))
            }
            Op::Literal(_) | Op::Input(_) | Op::Extent { .. } | Op::Strip => self.operation(id),
            Op::Variable(_) | Op::Load(_) | Op::Lent(_) | Op::Fold(_) | Op::Collective(_) => {
                unreachable!("it is on the host")
            }
        }
    }

    fn operands(&self, ids: &[ExprId]) -> String {
        list(ids.iter().map(|&id| self.operand(id)))
    }

    fn space(&self, space: SpaceId) -> String {
        format!("[{}]", self.operands(&self.graph.spaces[space]))
    }

    fn operation(&self, id: ExprId) -> String {
        let expr = &self.graph[id];
        match &expr.op {
            Op::Literal(literal) => literal.show(expr.ty),
            Op::Input(input) => format!("{input:?}"),
            Op::Strip => "strip".into(),
            Op::Extent { param, axis } => format!("{}.{axis}", self.interface.params[*param].0),
            Op::Map(operation, operands) => format!("{operation}({})", self.operands(operands)),
            Op::Variable(variable) => format!("{variable:?}"),
            Op::Load(Load { subscript, computed, guard, .. }) => {
                let guard = guard.map_or(String::new(), |guard| format!(" if {}", self.operand(guard)));
                self.subscript(*subscript, computed) + &guard
            }
            Op::Lent(load) => format!("lend {}", self.subscript(load.subscript, &load.computed)),
            Op::Fold(super::Fold { space, .. }) | Op::Collective(super::Collective { space, .. }) => {
                format!(
                    "{} of {} over {}",
                    self.accumulator(id),
                    self.operands(self.graph.operands(id)),
                    self.space(*space)
                )
            }
        }
    }

    /// What a fold or a collective computes.
    fn accumulator(&self, id: ExprId) -> String {
        let op = &self.graph[id].op;
        let Some(collective) = op.as_collective() else {
            return op.as_fold().map_or("no fold", |fold| fold.reducer.row().accumulator).into();
        };
        format!(
            "{:?}{}",
            collective.kind,
            collective.reducer.map_or(String::new(), |reducer| format!(" by {reducer:?}"))
        )
    }

    /// A computed index that `computed` lacks stands as `_`.
    fn subscript(&self, subscript: SubscriptId, computed: &[ExprId]) -> String {
        let (subscript, mut computed) = (&self.graph.subscripts[subscript], computed.iter());
        let term = |&Term { index, scale }: &Term| {
            let scale = match self.graph.as_integer(scale) {
                Some(1) => String::new(),
                // Indices wrap, so the greatest `usize` stands for -1.
                Some(value) => format!(" * {}", value as i64),
                None => format!(" * {}", self.operand(scale)),
            };
            format!("{}{}{scale}", char::from(b'i' + index.depth as u8), index.axis)
        };
        let index = |&Affine { ref terms, offset, is_computed }: &Affine| {
            let mut parts = Vec::from_iter(terms.iter().map(term));
            parts.extend(is_computed.then(|| computed.next().map_or("_".into(), |&id| self.operand(id))));
            parts.extend((offset != Graph::ZERO || parts.is_empty()).then(|| self.operand(offset)));
            parts.join(" + ")
        };
        format!("{:?}[{}]", subscript.buffer, list(subscript.indices.iter().map(index)))
    }
}
