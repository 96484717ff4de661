//! Prints the CUDA kernel. The runtime puts its header before this text, and defines for each launch the classes
//! `C0…`, the sites' modes `M0…` and the type parameters `T0…`.

use super::lanes::{Fused, Item, group, lane_variables};
use super::{Text, computed, list, put};
use crate::graph::{Id, Literal, Op};
use crate::ops::{Form, Prim};
use crate::plan::{Holding, Layout, Memory, Plan, Role, Start, Stmt, Sweep};
use crate::program::{Jump, Program};
use crate::types::{Kind, Ty};
use std::collections::BTreeSet;

/// The kernel's name. NVRTC takes only ASCII, and none of its own names.
pub fn entry(program: &Program) -> String {
    format!("fuse_{}", program.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

pub fn cuda(program: &Program, plan: &Plan, layout: &Layout) -> String {
    let variables = lane_variables(plan);
    let mut printer = Printer {
        plan,
        layout,
        variables,
        out: Text::default(),
        path: Vec::new(),
        inside: None,
        loops: Vec::new(),
        labels: 0,
        combines: 0,
    };
    printer.params();
    put!(printer, "extern \"C\" __global__ void BOUNDS {}(const Params p) {{", entry(program));
    put!(printer, "Grid grid(p.common);");
    printer.hold(|role, _| role == Role::Flat);
    for class in (0..plan.classes.len()).filter(|&class| plan.classes[class].role == Role::Segments) {
        put!(printer, "Share share{class};");
    }
    printer.body(&plan.body);
    put!(printer, "}}");
    printer.out.text
}

struct Printer<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    variables: BTreeSet<usize>,
    out: Text,
    /// The classes of the open sweeps. The one at depth `d` is called `at{d}`.
    path: Vec<usize>,
    /// Within a loop over the lanes, the values that it has computed.
    inside: Option<BTreeSet<Id>>,
    /// The open loops: the plan's label and the printed one.
    loops: Vec<(usize, usize)>,
    labels: usize,
    combines: usize,
}

impl Printer<'_> {
    fn params(&mut self) {
        put!(self, "struct Params {{");
        put!(self, "Common common;");
        (0..self.plan.classes.len()).for_each(|class| put!(self, "Space<{}> s{class};", self.plan.rank(class)));
        for (index, site) in self.layout.sites.iter().enumerate() {
            let buffer = self.plan.code.buffer_of(site.access);
            let base = if buffer.memory == Memory::Positions { "usize".into() } else { self.element(index) + "*" };
            let name: String = buffer.name.chars().filter(char::is_ascii).collect();
            put!(self, "Access<{base}, {}> a{index};  // {name}", site.strides().max(1));
            if site.holding.is_some() {
                put!(self, "Room room{index};");
            }
        }
        self.layout.arguments.iter().for_each(|&id| put!(self, "alignas(8) {} v{id};", self.ty(id)));
        put!(self, "}};");
        put!(self, "static_assert(sizeof(Params) == {}, \"the host lays out the same words\");", 8 * self.layout.words);
    }

    /// Declares what holds the sites that `wanted` picks by the role of their class.
    fn hold(&mut self, wanted: impl Fn(Role, Holding) -> bool) {
        for (index, site) in self.layout.sites.iter().enumerate() {
            let (Some(holding), Some(class)) = (site.holding, site.class) else { continue };
            if wanted(self.plan.classes[class].role, holding)
                && self.plan.classes[class].parent == self.path.first().copied()
            {
                let element = self.element(index);
                match holding {
                    Holding::Table => put!(
                        self,
                        "Table<{element}> held{index}(C{class}(), p.room{index}, p.s{class}, p.a{index}.skip<{}>());",
                        site.slots[1]
                    ),
                    _ => put!(
                        self,
                        "Held<{element}, C{class}, {}> held{index}(p.room{index});",
                        holding == Holding::Only
                    ),
                }
            }
        }
    }

    fn element(&self, site: usize) -> String {
        let buffer = self.plan.code.buffer_of(self.layout.sites[site].access);
        if matches!(buffer.memory, Memory::Scratch { .. }) { computed(buffer.ty) } else { buffer.ty.to_string() }
    }

    fn ty(&self, id: Id) -> String {
        computed(self.plan.code.graph[id].ty)
    }

    /// The depth of the open sweep of which a thread takes several elements at once.
    fn lanes(&self) -> Option<usize> {
        self.path.iter().position(|&class| self.plan.classes[class].role.is_batched())
    }

    fn batch(&self) -> String {
        format!("C{}::N", self.path[self.lanes().expect("there are lanes")])
    }

    fn is_lanes(&self, id: Id) -> bool {
        self.lanes().is_some_and(|depth| self.plan.code.indices(id).has_depth(depth))
    }

    fn value(&self, id: Id) -> String {
        let node = &self.plan.code.graph[id];
        match (&node.op, &self.inside) {
            (Op::Literal(literal), _) => self::literal(literal, node.ty),
            (Op::Unit, _) => "usize(1)".into(),
            _ if self.plan.code.graph.on_host(id) => format!("p.v{id}"),
            (_, Some(own)) if self.is_lanes(id) && !own.contains(&id) => format!("v{id}[k]"),
            _ => format!("v{id}"),
        }
    }

    /// `id` as something with a value for each lane.
    fn spread(&self, id: Id) -> String {
        if self.is_lanes(id) { self.value(id) } else { format!("splat({})", self.value(id)) }
    }

    fn body(&mut self, body: &[Stmt]) {
        if self.lanes().is_none() {
            return body.iter().for_each(|stmt| self.stmt(stmt));
        }
        for item in group(self.plan, body, |stmt| self.fuses(stmt)) {
            match item {
                Item::Whole(stmt) => self.stmt(stmt),
                Item::Loop(fused) => self.each(&fused),
            }
        }
    }

    fn fuses(&self, stmt: &Stmt) -> bool {
        let code = &self.plan.code;
        match *stmt {
            Stmt::Let(id) => {
                let is_memory =
                    code.access_of(id).is_some_and(|access| code.buffer_of(access).memory != Memory::Positions);
                self.is_lanes(id) && (!is_memory || code.graph[id].args.iter().any(|&arg| self.is_lanes(arg)))
            }
            Stmt::Read { variable, .. } | Stmt::Assign { variable, .. } => self.variables.contains(&variable),
            _ => false,
        }
    }

    fn each(&mut self, fused: &Fused) {
        fused.outputs.iter().for_each(|&id| put!(self, "{} v{id}[{}];", self.ty(id), self.batch()));
        put!(self, "EACH(k, {}) {{", self.batch());
        self.inside = Some(fused.defined.difference(&fused.outputs).copied().collect());
        fused.stmts.iter().for_each(|stmt| self.stmt(stmt));
        self.inside = None;
        put!(self, "}}");
    }

    fn define(&mut self, id: Id, value: &str) {
        match self.value(id) {
            element if element.ends_with(']') => put!(self, "{element} = {value};"),
            name => put!(self, "const {} {name} = {value};", self.ty(id)),
        }
    }

    fn variable(&self, variable: usize) -> String {
        format!("x{variable}{}", if self.variables.contains(&variable) { "[k]" } else { "" })
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(id) if self.plan.code.access_of(id).is_some() => self.load(id),
            Stmt::Let(id) => self.define(id, &self.expression(id)),
            Stmt::Read { id, variable } => self.define(id, &self.variable(variable)),
            Stmt::Declare { variable, ty, start } => match start {
                Start::Zero => put!(self, "{} x{variable} = 0;", computed(ty)),
                Start::CopyOf(other) => put!(self, "{} x{variable} = x{other};", computed(ty)),
                Start::Lanes => put!(self, "{} x{variable}[{}] = {{}};", computed(ty), self.batch()),
            },
            Stmt::Assign { variable, value } => put!(self, "{} = {};", self.variable(variable), self.value(value)),
            Stmt::Store { place, value } => self.store(place, value),
            Stmt::Feed { fold, ref args } => self.feed(fold, args),
            Stmt::Sweep(ref sweep) => self.sweep(sweep),
            Stmt::Combine(ref folds) => {
                let accumulators = list(folds.iter().map(|fold| format!("r{fold}")));
                match (self.combines, self.plan.finishes(stmt)) {
                    (0, true) => put!(self, "if (!grid.finish<REPLICATED>({accumulators})) return;"),
                    (_, true) => put!(self, "if (!grid.finish<false>({accumulators})) return;"),
                    (0, false) => put!(self, "grid.combine(grid.team<REPLICATED>(), {accumulators});"),
                    (_, false) => put!(self, "grid.combine(grid.team<false>(), {accumulators});"),
                }
                self.combines += 1;
                folds.iter().for_each(|&fold| self.define(fold, &format!("r{fold}.result()")));
            }
            Stmt::Barrier => put!(self, "grid.barrier();"),
            Stmt::TeamBarrier => put!(self, "grid.barrier(at0.team);"),
            Stmt::If { condition, ref sides } => {
                put!(self, "if ({}) {{", self.value(condition));
                self.body(&sides[0]);
                if !sides[1].is_empty() {
                    put!(self, "}} else {{");
                    self.body(&sides[1]);
                }
                put!(self, "}}");
            }
            Stmt::Loop { label, ref body } => self.repeat(label, body),
            Stmt::Jump(Jump { label, leaves }) => {
                let depth = self.loops.iter().rposition(|open| open.0 == label).expect("a jump is in its loop");
                let word = if leaves { "break" } else { "continue" };
                if depth + 1 == self.loops.len() {
                    return put!(self, "{word};");
                }
                put!(self, "goto {word}{};", self.loops[depth].1);
            }
            Stmt::Report(status) => put!(self, "grid.report({});", self.value(status)),
        }
    }

    fn repeat(&mut self, label: usize, body: &[Stmt]) {
        self.labels += 1;
        let name = self.labels;
        let mut is_far = false;
        Stmt::walk(body, None, &mut |stmt, _| {
            if let Stmt::Loop { body, .. } = stmt {
                Stmt::walk(body, None, &mut |stmt, _| {
                    is_far |= matches!(stmt, Stmt::Jump(jump) if jump.label == label)
                });
            }
        });
        self.loops.push((label, name));
        put!(self, "{}FOREVER {{", if is_far { format!("continue{name}: ") } else { String::new() });
        self.body(body);
        put!(self, "}}{}", if is_far { format!(" break{name}:;") } else { String::new() });
        self.loops.pop();
    }

    fn expression(&self, id: Id) -> String {
        let node = &self.plan.code.graph[id];
        let args: Vec<_> = node.args.iter().map(|&arg| self.value(arg)).collect();
        match node.op {
            Op::Select => format!("{} ? {} : {}", args[0], args[1], args[2]),
            Op::Cast => format!("cast<{}>({})", self.ty(id), args[0]),
            Op::Round => format!("convert<{}>({})", node.ty, args[0]),
            Op::Apply(prim) => match prim.row().form {
                Form::Operator(symbol)
                    if args.len() == 2 && (prim.comparison().is_some() || node.ty.is_float() && prim != Prim::Rem) =>
                {
                    format!("{} {symbol} {}", args[0], args[1])
                }
                // `and`, `or`, `xor` and `not` are keywords.
                _ if prim.row().kind == Kind::BITS => format!("bit_{}({})", prim.row().name, list(args)),
                _ => format!("{}({})", prim.row().name, list(args)),
            },
            _ => unreachable!("only elementwise nodes are left"),
        }
    }

    /// The site of `id`, its access moved along every index but that of the lanes, and the lanes' first stride.
    fn cursor(&self, id: Id) -> (usize, String, usize) {
        let index = self.layout.site(self.plan, id, &self.path);
        let (site, code) = (&self.layout.sites[index], &self.plan.code);
        let depths: BTreeSet<_> = code.accesses[site.access]
            .vars()
            .map(|var| var.depth)
            .filter(|&depth| Some(depth) != self.lanes())
            .collect();
        let along = depths.into_iter().map(|depth| format!(".at<{}>(at{depth})", site.slots[depth]));
        let first = site.slots[site.slots.len() - 2];
        let by =
            code.operands_of(id).0.iter().enumerate().map(|(k, &by)| format!(".by<{}>({})", first + k, self.value(by)));
        let lanes = self.lanes().filter(|_| site.class.is_some()).map_or(0, |depth| site.slots[depth]);
        (index, format!("p.a{index}{}", along.chain(by).collect::<String>()), lanes)
    }

    /// The arguments of a batch's `load` or `store` that follow the values.
    fn batched(&self, id: Id) -> (String, String) {
        let (index, cursor, slot) = self.cursor(id);
        let held = self.layout.sites[index].holding.map_or(String::new(), |_| format!(", held{index}"));
        (format!("<M{index}, {slot}>"), cursor + &held)
    }

    fn load(&mut self, id: Id) {
        let (code, guard) = (&self.plan.code, self.plan.code.operands_of(id).1.map(|guard| self.value(guard)));
        let (_, mut cursor, slot) = self.cursor(id);
        let mut live = None;
        match self.lanes().filter(|_| self.is_lanes(id)) {
            Some(depth) if self.inside.is_none() => {
                let (mode, from) = self.batched(id);
                put!(self, "{} v{id}[{}]{};", self.ty(id), self.batch(), if guard.is_some() { " = {}" } else { "" });
                return put!(
                    self,
                    "{}at{depth}.load{mode}(v{id}, {from});",
                    guard.map_or(String::new(), |it| format!("if ({it}) "))
                );
            }
            Some(depth) => {
                (cursor, live) = (format!("at{depth}.element<{slot}>({cursor}, k)"), Some(format!("at{depth}.live[k]")))
            }
            None if self.lanes().is_none() && code.indices(id).depth() > 0 => live = Some("at0.live".into()),
            None => {}
        }
        if code.buffer_of(code.access_of(id).expect("a load")).memory == Memory::Positions {
            return self.define(id, &format!("{cursor}.base"));
        }
        let conditions: Vec<_> = live.into_iter().chain(guard).collect();
        self.define(id, &format!("{cursor}.get({})", conditions.join(" && ")));
    }

    fn store(&mut self, place: Id, value: Id) {
        let guard = self.plan.code.operands_of(place).1.map(|guard| self.value(guard));
        if let Some(depth) = self.lanes() {
            let ((mode, to), guard) =
                (self.batched(place), guard.map_or(String::new(), |guard| format!("if ({guard}) ")));
            return put!(self, "{guard}at{depth}.store{mode}({}, {to});", self.spread(value));
        }
        let leader = if self.path.is_empty() { "grid.leader" } else { "at0.leader" };
        let conditions: Vec<_> = [leader.into()].into_iter().chain(guard).collect();
        put!(self, "if ({}) {}.put({});", conditions.join(" && "), self.cursor(place).1, self.value(value));
    }

    fn feed(&mut self, fold: Id, args: &[Id]) {
        let spread = list(args.iter().map(|&arg| self.spread(arg)));
        match (&self.plan.code.graph[fold].op, self.lanes()) {
            (_, None) => {
                put!(self, "if (at0.leader) push(r{fold}, {});", list(args.iter().map(|&arg| self.value(arg))))
            }
            (&Op::Fold { depth, .. }, Some(lanes)) if depth > lanes => {
                self.inside = Some(BTreeSet::new());
                put!(
                    self,
                    "EACH(k, {}) push(r{fold}[k], {});",
                    self.batch(),
                    list(args.iter().map(|&arg| self.value(arg)))
                );
                self.inside = None;
            }
            (Op::Fold { .. }, Some(lanes)) => put!(self, "r{fold}.add(at{lanes}.live, {spread});"),
            _ => put!(self, "at0.add(at1, {spread});"),
        }
    }

    fn sweep(&mut self, sweep: &Sweep) {
        let (Sweep { class, folds, body }, depth, graph) = (sweep, self.path.len(), &self.plan.code.graph);
        let role = self.plan.classes[*class].role;
        for &fold in folds {
            if let Op::Fold { reducer, .. } = graph[fold].op {
                let each = if role == Role::Serial { format!("[{}]", self.batch()) } else { String::new() };
                put!(self, "{reducer:?}<{}> r{fold}{each};", self.ty(graph[fold].args[0]));
            }
        }
        let running = body.iter().find_map(|stmt| if let Stmt::Sweep(inner) = stmt { Some(inner) } else { None });
        let kind = format!("C{class}, {}", self.plan.rank(*class));
        let iterator = match (role, running) {
            // Alternate sweeps go backwards, to begin with what the last one left in the cache.
            (Role::Flat, _) => {
                let replicated = if self.plan.may_replicate && self.combines == 0 { "REPLICATED" } else { "false" };
                format!("Batch<{kind}> at0(p.s{class}, grid.team<{replicated}>(), {})", self.combines % 2 == 1)
            }
            (Role::Rows, _) => format!("Rows<{kind}> at0(p.s{class})"),
            (Role::Inner, _) => format!("Batch<{kind}> at1(p.s{class}, at0)"),
            (Role::Values, _) => format!("Batch<{kind}> at1(p.s{class}, at0.begin, at0.end)"),
            (Role::Serial, _) => format!("Serial<{kind}> at{depth}(p.s{class})"),
            (Role::Segments | Role::Prefix, inner) => self.running(*class, inner.expect("it has values")),
        };
        self.path.push(*class);
        self.hold(|_, holding| depth == 0 && holding == Holding::Table);
        put!(self, "for ({iterator}; at{depth}.next();) {{");
        self.hold(|_, holding| depth == 0 && holding == Holding::Copy);
        self.body(body);
        let mut touched = BTreeSet::new();
        Stmt::walk(body, Some(*class), &mut |stmt, own| {
            touched.extend(
                stmt.touch(&self.plan.code)
                    .filter(|_| own == Some(*class) && role.is_batched())
                    .map(|(id, _)| self.layout.site(self.plan, id, &self.path)),
            );
        });
        self.path.pop();
        put!(self, "}}");
        touched.retain(|&site| matches!(self.layout.sites[site].holding, Some(Holding::Copy | Holding::Only)));
        touched.into_iter().for_each(|site| put!(self, "held{site}.is_full = true;"));
        self.results(role, folds);
    }

    fn running(&self, class: usize, values: &Sweep) -> String {
        let (sum, inner) = (values.folds[0], values.class);
        let Some(offsets) = self.plan.code.access_of(sum) else {
            return format!("Prefix<{}, C{inner}> at0(grid, p.s{class})", self.ty(sum));
        };
        let site = self.layout.site(self.plan, sum, &[class]);
        // Offsets that no loop writes are shared out once, however often one comes here.
        let (code, mut is_fixed) = (&self.plan.code, true);
        Stmt::walk(&self.plan.body, None, &mut |stmt, _| {
            let written = stmt.touch(code).filter(|touch| touch.1).and_then(|(id, _)| code.access_of(id));
            is_fixed &= written.is_none_or(|access| !code.overlap(access, offsets) || !self.plan.is_in_loop(stmt));
        });
        format!(
            "Segments<{}, C{inner}, {}> at0(grid, share{class}, {is_fixed}, p.s{class}, p.s{inner}, p.a{site})",
            self.ty(sum),
            self.element(site)
        )
    }

    /// Gives the folds of an inner sweep their values.
    fn results(&mut self, role: Role, folds: &[Id]) {
        if role == Role::Inner && !folds.is_empty() {
            put!(self, "grid.combine(at0.team, {});", list(folds.iter().map(|fold| format!("r{fold}"))));
        }
        for &fold in folds {
            match role {
                Role::Inner => self.define(fold, &format!("r{fold}.result()")),
                Role::Values => self.define(fold, "at0.result()"),
                Role::Serial => {
                    put!(self, "{} v{fold}[{}];", self.ty(fold), self.batch());
                    put!(self, "EACH(k, {}) v{fold}[k] = r{fold}[k].result();", self.batch());
                }
                _ => {}
            }
        }
    }
}

fn literal(literal: &Literal, ty: Ty) -> String {
    match literal {
        Literal::Int(value) if ty == Ty::Bool => (*value != 0).to_string(),
        Literal::Int(value) if i32::try_from(*value).is_ok() => format!("{}({value})", computed(ty)),
        Literal::Int(value) => format!("{}({:#x}ull)", computed(ty), *value as u64),
        Literal::Float(digits) => {
            let (single, double) = super::rust::floats(digits);
            let single = if single.is_finite() {
                format!("{single:?}f")
            } else {
                format!("({:?}f * highest<f32>())", single.signum())
            };
            match ty.computed() {
                Ty::F32 => single,
                Ty::F64 => format!("{double:?}"),
                _ => format!("literal<{}>({single}, {double:?})", computed(ty)),
            }
        }
    }
}
