//! Prints the CUDA kernel. The runtime puts its header before this text, and defines for each launch the classes
//! `C0…`, the sites' modes `M0…` and the type parameters `T0…`, and after it the function `specialise`.

mod memory;
mod rows;
mod sweeps;

use super::lanes::{Fused, Item, group, lane_variables};
use super::{Text, computed, list, put};
use crate::graph::{Id, Literal, Op};
use crate::ops::{Form, Prim};
use crate::plan::{Layout, Memory, Plan, Role, Start, Stmt};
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
        row: rows::Row::default(),
        names: 0,
        combines: 0,
    };
    printer.params();
    put!(printer, "extern \"C\" __global__ void BOUNDS {}(const Params arguments) {{", entry(program));
    put!(printer, "const Params p = specialise(arguments);");
    put!(printer, "Grid grid(p.common);");
    printer.hold_flat_sites();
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
    row: rows::Row,
    /// How many labels and other numbered names have been given out.
    names: usize,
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
        put!(self, "DEVICE Params specialise(Params p);");
    }

    fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn ty(&self, id: Id) -> String {
        computed(self.plan.code.graph[id].ty)
    }

    /// The depth of the innermost open sweep of which a thread takes several elements at once.
    fn lanes(&self) -> Option<usize> {
        self.path.iter().rposition(|&class| self.plan.classes[class].role.is_batched())
    }

    fn batch(&self) -> String {
        format!("at{}.N", self.lanes().expect("there are lanes"))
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
            Stmt::Let(id) if self.divides_batch(id) => false,
            Stmt::Let(id) => {
                let is_memory =
                    code.access_of(id).is_some_and(|access| code.buffer_of(access).memory != Memory::Positions);
                self.is_lanes(id) && (!is_memory || code.graph[id].args.iter().any(|&arg| self.is_lanes(arg)))
            }
            Stmt::Read { variable, .. } | Stmt::Assign { variable, .. } => self.variables.contains(&variable),
            _ => false,
        }
    }

    /// Whether `id` may be a float division of all the lanes by one value, whose reciprocal they can then share.
    fn divides_batch(&self, id: Id) -> bool {
        let (graph, node) = (&self.plan.code.graph, &self.plan.code.graph[id]);
        let (Op::Apply(Prim::Div), &[dividend, divisor]) = (&node.op, &node.args[..]) else { return false };
        // NVRTC turns a division by a power of two into a product.
        let is_power_of_two = matches!(&graph[divisor].op,
            Op::Literal(Literal::Float(digits)) if super::rust::floats(digits).1.to_bits() << 12 == 0);
        (node.ty.is_float() || matches!(node.ty, Ty::Generic(_)))
            && self.is_lanes(dividend)
            && !(self.is_lanes(divisor) || is_power_of_two || self.is_kept(id))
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
        let value = if self.is_kept(id) { self.keeping(id, value) } else { value.into() };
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
            Stmt::Let(id) if self.divides_batch(id) => {
                put!(self, "{} v{id}[{}];", self.ty(id), self.batch());
                put!(
                    self,
                    "divide(v{id}, {});",
                    list(self.plan.code.graph[id].args.iter().map(|&arg| self.value(arg)))
                );
            }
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
            Stmt::Combine(ref folds) => self.combine(folds, self.plan.finishes(stmt)),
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
        let name = self.fresh();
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
