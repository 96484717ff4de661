//! Prints the GPU's outline as CUDA C++.
//!
//! | Name | Is |
//! | --- | --- |
//! | `v7`, `x2` | Expression 7 and variable 2. One that differs from lane to lane is an array |
//! | `p.v7`, `p.d1`, `p.a3` | The arguments for a host value, a domain and an access |
//! | `r7`, `m7` | A thread's accumulator for fold 7, and the state that threads merge |
//! | `at0` | The iterator of the sweep at depth 0 |

mod calls;
mod collectives;
mod expressions;
mod memory;
mod rows;
mod sweeps;

use super::entry;
use super::outline::{Item, Label, Reuse};
use crate::backend::lanes::Nesting;
use crate::backend::{balanced, computed, element};
use crate::contract::{Collective, DomainKind, OnChip, WORD_BYTES};
use crate::loop_ir::{ExprId, Layout, Plan, Stmt, VariableId};
use crate::text::{Text, list, put};
use index_vec::IndexVec;
use std::collections::BTreeSet;

pub fn print(plan: &Plan, layout: &Layout, outline: &[Item]) -> String {
    let mut printer = Printer {
        at: Nesting::outermost(plan),
        out: Text::default(),
        locals: None,
        for_leader: BTreeSet::new(),
        states: 0,
        is_long: plan.is_long(),
        functions: IndexVec::new(),
    };
    printer.arguments(layout);
    let before = printer.out.mark();
    printer.begin(layout);
    // What flat sweeps keep on chip lasts for the whole kernel.
    for (id, access) in plan.accesses.iter_enumerated() {
        if let (Some(how), Some(domain)) =
            (access.on_chip, access.domain.filter(|&it| plan.kind(it) == DomainKind::Flat))
        {
            put!(printer, "Held<{}, D{domain}, {}> held{id}(p.room{id});", printer.element(id), how == OnChip::Only);
        }
    }
    for domain in
        plan.domains.indices().filter(|&domain| plan.kind(domain) == DomainKind::Results(Collective::Segments))
    {
        put!(printer, "Share share{domain};");
    }
    printer.body(outline);
    put!(printer, close "}}");
    printer.out.insert(before, printer.definitions().trim_end());
    printer.out.finish()
}

struct Printer<'a> {
    at: Nesting<'a>,
    out: Text,
    /// Within a loop over the lanes, the values that are scalars of that loop.
    locals: Option<BTreeSet<ExprId>>,
    /// Within a sweep of rows, the values that only the leader of each team needs.
    for_leader: BTreeSet<ExprId>,
    /// How many joined states and moved domains have been named.
    states: usize,
    is_long: bool,
    /// The parameters of each template that a long kernel calls, and what follows its name.
    functions: IndexVec<calls::FunctionId, (String, String)>,
}

impl Printer<'_> {
    fn arguments(&mut self, layout: &Layout) {
        let Nesting { plan, graph, .. } = self.at;
        put!(self, open "struct Arguments {{");
        put!(self, "Common common;");
        plan.domains.indices().for_each(|domain| put!(self, "DomainWords<{}> d{domain};", plan.rank(domain)));
        for (id, access) in plan.accesses.iter_enumerated() {
            let (buffer, words) = (graph.buffer_of(access.subscript), layout.accesses[id]);
            let base = if graph.is_memory(access.subscript) { element(buffer) + "*" } else { "usize".into() };
            let name = if buffer.memory.is_scratch() { "scratch" } else { &buffer.name };
            let name: String = name.chars().filter(char::is_ascii).collect();
            put!(self, "Access<{base}, {}> a{id};  // {name}", words.slots);
            if words.has_room {
                put!(self, "Room room{id};");
            }
        }
        layout.scalars.iter().for_each(|&id| put!(self, "alignas({WORD_BYTES}) {} v{id};", self.ty(id)));
        put!(self, close "}};");
        put!(self, "DEVICE Arguments specialise(Arguments p);");
    }

    /// The kernel's first lines.
    fn begin(&mut self, layout: &Layout) {
        let plan = self.at.plan;
        let head = format!("extern \"C\" __global__ void BOUNDS {}", entry(plan));
        if layout.is_uploaded() {
            // A copy would be in each thread's local memory, so these are read where they are.
            put!(self, open "{head}(const Arguments* __restrict__ uploaded) {{");
            put!(self, "const Arguments& p = *uploaded;");
        } else if let Some(table) = layout.table.and(plan.interface.table) {
            put!(self, open "{head}(const IN_PLACE WithTable<Arguments> all) {{");
            put!(self, "Arguments p = specialise(all.arguments);");
            put!(self, "p.v{table} = all.table();");
        } else {
            put!(self, open "{head}(const Arguments arguments) {{");
            put!(self, "const Arguments p = specialise(arguments);");
        }
        put!(self, "Grid grid(p.common);");
        if plan.interface.can_fault {
            let sites = plan.live_sites().into_iter().filter_map(|(number, site)| Some((number, site.extent?)));
            let choices: String =
                sites.map(|(number, extent)| format!("site == {number} ? {} : ", self.value(extent))).collect();
            put!(self, "const auto extent_of = [&](u32 site) -> u64 {{ return {choices}0; }};");
        }
    }

    fn ty(&self, id: ExprId) -> String {
        computed(self.at.graph[id].ty)
    }

    /// The iterator of the sweep that has the lanes.
    fn batch(&self) -> String {
        format!("at{}", self.at.lanes.expect("there are lanes"))
    }

    /// Declares `id` as an array with an element for each lane.
    fn declare_batch(&mut self, id: ExprId) {
        put!(self, "{} v{id}[{}.N];", self.ty(id), self.batch());
    }

    /// Whether `id` is an array of which the open loop over the lanes takes one element.
    fn is_indexed(&self, id: ExprId) -> bool {
        self.locals.as_ref().is_some_and(|locals| self.at.varies(id) && !locals.contains(&id))
    }

    fn define(&mut self, id: ExprId, value: &str) {
        if self.is_indexed(id) {
            put!(self, "v{id}[k] = {value};");
        } else {
            put!(self, "const {} v{id} = {value};", self.ty(id));
        }
    }

    fn variable(&self, variable: VariableId) -> String {
        format!("x{variable}{}", if self.at.is_per_lane(variable) { "[k]" } else { "" })
    }

    fn body(&mut self, items: &[Item]) {
        items.iter().for_each(|item| self.item(item));
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Simple(stmt) => self.simple(stmt),
            Item::Let { id, reuse } => self.compute(*id, *reuse),
            Item::Each { outputs, locals, body } => {
                outputs.iter().for_each(|&id| self.declare_batch(id));
                put!(self, open "EACH(k, {}.N) {{", self.batch());
                self.locals = Some(locals.clone());
                self.body(body);
                self.locals = None;
                put!(self, close "}}");
            }
            &Item::Divide(id) => {
                self.declare_batch(id);
                let operands = list(self.at.graph.operands(id).iter().map(|&operand| self.value(operand)));
                put!(self, "divide({}.live, v{id}, {operands});", self.batch());
            }
            &Item::Draw(id) => {
                self.declare_batch(id);
                let (expr, batch) = (&self.at.graph[id], self.batch());
                let name = expr.op.as_prim().expect("it is a draw").row().name;
                let operands = list(self.at.graph.operands(id).iter().map(|&operand| self.value(operand)));
                put!(self, "draw_batch<Draw::{name}, {}, {batch}.V>(v{id}, {operands});", expr.ty);
            }
            Item::LoadBatch { id, copy } => self.load_batch(*id, *copy),
            Item::StoreBatch { place, value, copy } => self.store_batch(*place, *value, *copy),
            Item::Combine { folds, finishes } => self.combine(folds, *finishes),
            Item::Check { folds, is_in_loop } => {
                let codes: Vec<_> = folds.iter().map(|fold| format!("r{fold}.partial().result()")).collect();
                let worst = balanced(&codes, &|first, second| format!("maximum({first}, {second})"));
                self.define(folds[0], &format!("grid.check<{is_in_loop}, Max<u64>>({worst}, extent_of)"));
                folds[1..].iter().for_each(|&fold| self.define(fold, &self.value(folds[0])));
            }
            Item::Solo(body) => {
                put!(self, open "if (grid.leader) {{");
                self.body(body);
                put!(self, close "}}");
            }
            Item::If { condition, sides } => {
                put!(self, open "if ({}) {{", self.value(*condition));
                self.body(&sides[0]);
                if !sides[1].is_empty() {
                    put!(self, reopen "}} else {{");
                    self.body(&sides[1]);
                }
                put!(self, close "}}");
            }
            Item::Loop { label, body } => {
                put!(self, open "{}FOREVER {{", label.map_or(String::new(), |Label(it)| format!("continue{it}: ")));
                self.body(body);
                put!(self, close "}}{}", label.map_or(String::new(), |Label(it)| format!(" break{it}:;")));
            }
            Item::Jump { jump, label: None } => put!(self, "{};", jump.keyword()),
            Item::Jump { jump, label: Some(Label(label)) } => put!(self, "goto {}{label};", jump.keyword()),
            Item::Flat { sweep, is_backwards, filled, body } => {
                // A block has one place for all its own buffers, which its threads may still be reading.
                let is_per_block = self.at.plan.fills_per_block(sweep);
                if is_per_block {
                    put!(self, "if (REPLICATED) __syncthreads();");
                }
                self.outermost(sweep, |printer| printer.flat(sweep, *is_backwards, filled, body));
                if is_per_block {
                    put!(self, "grid.barrier(grid.team<REPLICATED>());");
                }
            }
            Item::Rows { sweep, for_leader, tables, body } => {
                self.for_leader.clone_from(for_leader);
                self.outermost(sweep, |printer| printer.rows(sweep, tables, body));
                self.for_leader.clear();
            }
            Item::RowPass(pass) => self.row_pass(pass),
            Item::Collective { call, are_fixed, values, results } => self.collective(call, *are_fixed, values, results),
            &Item::Results(id) => {
                self.declare_batch(id);
                put!(self, "scan.get_results(at0, v{id});");
            }
            Item::Serial { sweep, body } => self.serial(sweep, body),
        }
    }

    fn compute(&mut self, id: ExprId, reuse: Option<Reuse>) {
        let value = if self.at.graph[id].op.as_load().is_some() { self.load_one(id) } else { self.expression(id) };
        let short_row = |then: String| format!("D{}::IS_SHORT ? {then} : {value}", self.at.path[1]);
        let value = match reuse {
            Some(Reuse::First) => short_row(format!("at1.of(reused{id}, k) = {value}")),
            Some(Reuse::Again) => short_row(format!("at1.of(reused{id}, k)")),
            None => value,
        };
        self.define(id, &value);
    }

    fn simple(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Read { id, variable } => self.define(id, &self.variable(variable)),
            Stmt::Declare { variable, copy_of } => {
                let declared = self.at.graph.variables[variable];
                let rest = match copy_of {
                    Some(other) => format!(" = x{other}"),
                    None if self.at.is_per_lane(variable) => format!("[{}.N] = {{}}", self.batch()),
                    None => " = 0".into(),
                };
                put!(self, "{} x{variable}{rest};", computed(declared.ty));
            }
            Stmt::Assign { variable, value } => put!(self, "{} = {};", self.variable(variable), self.value(value)),
            Stmt::Store { place, value } => self.store_one(place, value),
            Stmt::Feed { fold, value, position } => {
                self.feed(fold, &Vec::from_iter([value].into_iter().chain(position)))
            }
            Stmt::Agree(status) => put!(self, "x{status} = maximum(x{status}, grid.agree<Max<u64>>());"),
            Stmt::Barrier => put!(self, "grid.barrier();"),
            Stmt::TeamBarrier if self.at.plan.kind(self.at.path[0]) == DomainKind::Flat => {}
            Stmt::TeamBarrier => put!(self, "grid.barrier(at0.team);"),
            Stmt::Report(code) => put!(self, "grid.report({}, extent_of);", self.value(code)),
            Stmt::Log(print, ref values) => {
                put!(self, "grid.log({print}, {});", list(values.iter().map(|&id| self.value(id))))
            }
            Stmt::Let(_) | Stmt::Sweep(_) | Stmt::Combine(_) | Stmt::If { .. } | Stmt::Loop { .. } | Stmt::Jump(_) => {
                unreachable!("it has an item of its own")
            }
            Stmt::Check(_) | Stmt::Solo(_) => unreachable!("it has an item of its own"),
        }
    }
}
