//! Prints the CPU's kernel: the plan's sweeps, a block of lanes at a time.
//!
//! Cheap operations fuse into plain loops over slices, which LLVM vectorises. Gathers, reductions and costly
//! functions are calls into the runtime, which is compiled once. Which sweep of a nest gets the lanes depends on
//! extents and strides, so a nest is printed once for each choice.
//!
//! Every variable's name begins with `__`: a `let` cannot shadow the user's constants, whatever its hygiene.

mod lookup;
mod loops;
mod prefetch;
mod sweeps;

use super::lanes::lane_variables;
use super::rust::expression;
use super::{Text, computed, list, put};
use crate::graph::{Id, Op};
use crate::plan::{Layout, Memory, Plan, Start, Stmt};
use crate::program::{Jump, Program};
use crate::types::Ty;
use lookup::Lookup;
use std::collections::{BTreeMap, BTreeSet};

pub fn cpu(program: &Program, plan: &Plan, layout: &Layout) -> String {
    let bounds = program
        .generics
        .iter()
        .enumerate()
        .map(|(k, it)| format!("T{k}: __fuse::Stored<Compute: __fuse::{}>", it.kind.trait_name()));
    let generics = list((0..program.generics.len()).map(Ty::Generic));
    let mut printer = Printer {
        plan,
        layout,
        bounds: list(bounds),
        variables: lane_variables(plan),
        out: Text::default(),
        path: Vec::new(),
        wanted: 0,
        lanes: None,
        touches: Vec::new(),
        buffers: 0,
        streams: Vec::new(),
        prefetched: Vec::new(),
        remembered: BTreeMap::new(),
        generics,
    };
    let witnesses = list((0..program.generics.len()).map(|k| format!("_: __fuse::PhantomData<T{k}>")));
    put!(printer, "unsafe fn __kernel<{}>(__frame: &__fuse::Frame<'_>, {witnesses}) -> __fuse::u8 {{", printer.bounds);
    put!(printer, "use __fuse::*;");
    put!(printer, "unsafe {{");
    for (index, &id) in layout.arguments.iter().enumerate() {
        put!(
            printer,
            "let __v{id}: {} = __frame.argument({});",
            printer.ty(id),
            layout.words - layout.arguments.len() + index
        );
    }
    for class in 0..plan.classes.len() {
        put!(printer, "let __c{class} = __frame.span({class});");
    }
    printer.body(&plan.body);
    put!(printer, "}}\n0\n}}");
    printer.out.text
}

struct Printer<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    /// The kernel's type parameters, bare and with their bounds.
    generics: String,
    bounds: String,
    variables: BTreeSet<usize>,
    out: Text,
    /// The classes of the open sweeps. The one at depth `d` is called `__at{d}`.
    path: Vec<usize>,
    /// The depth that is to get the lanes, and that of the open sweep that has them.
    wanted: usize,
    lanes: Option<usize>,
    /// What the current nest loads and stores.
    touches: Vec<(Id, bool)>,
    buffers: usize,
    /// The open sweep's loads that prefetch, and each that has done so in the current nest.
    streams: Vec<Id>,
    prefetched: Vec<Id>,
    /// The costly values that several passes over a row need, and whether one has computed each yet.
    remembered: BTreeMap<Id, bool>,
}

impl Printer<'_> {
    fn ty(&self, id: Id) -> String {
        computed(self.plan.code.graph[id].ty)
    }

    fn is_lanes(&self, id: Id) -> bool {
        self.lanes.is_some_and(|depth| self.plan.code.indices(id).has_depth(depth))
    }

    fn is_literal(&self, id: Id) -> bool {
        matches!(self.plan.code.graph[id].op, Op::Literal(_) | Op::Unit)
    }

    fn value(&self, id: Id) -> String {
        if self.is_literal(id) { self.expression(id) } else { format!("__v{id}") }
    }

    fn expression(&self, id: Id) -> String {
        let node = &self.plan.code.graph[id];
        expression(node, &node.args.iter().map(|&arg| self.value(arg)).collect::<Vec<_>>(), &node.ty.to_string())
    }

    fn at(&self) -> String {
        format!("__at{}", self.lanes.expect("there are lanes"))
    }

    /// Declares room for a block of lanes, and returns an expression for it.
    fn buffer(&mut self, ty: &str) -> String {
        self.buffers += 1;
        put!(self, "let mut __b{} = Buffer::<{ty}, B>::UNINIT;", self.buffers);
        format!("__b{}.take({}.len)", self.buffers, self.at())
    }

    /// `id` as a slice with a value for each lane.
    fn spread(&mut self, id: Id) -> String {
        if self.is_lanes(id) {
            self.value(id)
        } else {
            format!("splat({}, {})", self.value(id), self.buffer(&self.ty(id)))
        }
    }

    fn element(&self, access: usize) -> String {
        match self.plan.code.buffer_of(access) {
            buffer if buffer.memory == Memory::Positions => "u8".into(),
            buffer if matches!(buffer.memory, Memory::Scratch { .. }) => computed(buffer.ty),
            buffer => buffer.ty.to_string(),
        }
    }

    /// The computed indices of the access of `id`, each after the slot of its stride.
    fn indices(&self, id: Id) -> impl Iterator<Item = (usize, Id)> {
        let (site, code) = (&self.layout.sites[self.layout.site(self.plan, id, &self.path)], &self.plan.code);
        let indices = if let Op::Load { .. } = code.graph[id].op { code.operands_of(id).0 } else { &[] };
        (site.slots[site.slots.len() - 2]..).zip(indices.iter().copied())
    }

    /// The access of `id`, moved along every index that is the same for all lanes, and the lanes' first stride.
    fn cursor(&self, id: Id) -> (String, usize) {
        let (site, code) = (&self.layout.sites[self.layout.site(self.plan, id, &self.path)], &self.plan.code);
        let depths: BTreeSet<_> =
            code.accesses[site.access].vars().map(|var| var.depth).filter(|&depth| Some(depth) != self.lanes).collect();
        let along = depths.into_iter().map(|depth| format!(".at({}, __at{depth})", site.slots[depth]));
        let scalars = self.indices(id).filter(|&(_, index)| !self.is_lanes(index));
        let by = scalars.map(|(slot, index)| format!(".by({slot}, {})", self.value(index)));
        let lanes = self.lanes.filter(|_| site.class.is_some()).map_or(0, |depth| site.slots[depth]);
        (
            format!(
                "__frame.cursor::<{}>({}){}",
                self.element(site.access),
                site.word,
                along.chain(by).collect::<String>()
            ),
            lanes,
        )
    }

    /// Whether the nest may overwrite what `load` reads.
    fn is_stored(&self, load: Id) -> bool {
        self.meets(load, true)
    }

    /// Whether the nest has a store, or else a load, that may touch what `id` does.
    fn meets(&self, id: Id, store: bool) -> bool {
        let code = &self.plan.code;
        let others = self.touches.iter().filter(|touch| touch.1 == store).filter_map(|touch| code.access_of(touch.0));
        code.access_of(id).is_some_and(|own| { others }.any(|other| code.overlap(own, other)))
    }

    fn load(&mut self, id: Id) {
        let code = &self.plan.code;
        let access = code.access_of(id).expect("a load");
        let is_position = code.buffer_of(access).memory == Memory::Positions;
        let ((cursor, slot), guard) = (self.cursor(id), code.operands_of(id).1);
        if !self.is_lanes(id) {
            let get = if is_position {
                "position()".into()
            } else {
                format!("get({})", guard.map_or("true".into(), |it| self.value(it)))
            };
            return put!(self, "let __v{id} = {cursor}.{get};");
        }
        if let Some(Lookup { keys, extent }) = self.lookup(id) {
            let (slot, _) = self.indices(id).next().expect("a lookup has an index");
            let (extent, buffer) = (self.value(extent), self.buffer(&self.ty(id)));
            return put!(self, "let __v{id} = {cursor}.look_up({slot}, __v{keys}, {extent}, {buffer});");
        }
        let (mask, buffer, at) = (guard.map(|guard| self.spread(guard)), self.buffer(&self.ty(id)), self.at());
        let is_affine = code.accesses[access].vars().any(|var| Some(var.depth) == self.lanes);
        let computed = list(
            self.indices(id)
                .filter(|&(_, index)| self.is_lanes(index))
                .map(|(slot, index)| format!("({slot}, __v{index})")),
        );
        match mask {
            _ if !is_affine || !computed.is_empty() => {
                let (slot, mask) = (is_affine.then_some(slot), mask.unwrap_or("&[]".into()));
                put!(self, "let __v{id} = {cursor}.gather({slot:?}, {at}, &[{computed}], {mask}, {buffer});")
            }
            _ if is_position => put!(self, "let __v{id} = {cursor}.positions({slot}, {at}, {buffer});"),
            Some(mask) => {
                put!(
                    self,
                    "let __v{id} = {cursor}.read_where({slot}, {at}, {mask}, {}, {buffer});",
                    !self.is_stored(id)
                )
            }
            None => put!(self, "let __v{id} = {cursor}.read({slot}, {at}, {}, {buffer});", !self.is_stored(id)),
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(id) if self.plan.code.access_of(id).is_some() => self.load(id),
            Stmt::Let(id) => put!(self, "let __v{id}: {} = {};", self.ty(id), self.expression(id)),
            Stmt::Read { id, variable } => put!(self, "let __v{id} = __x{variable};"),
            Stmt::Declare { variable, ty, start: Start::Zero } => {
                put!(self, "let mut __x{variable} = zero::<{}>();", computed(ty))
            }
            Stmt::Declare { variable, start: Start::CopyOf(other), .. } => {
                put!(self, "let mut __x{variable} = __x{other};")
            }
            Stmt::Declare { variable, ty, start: Start::Lanes } => {
                put!(self, "let __x{variable} = splat(zero(), {});", self.buffer(&computed(ty)))
            }
            Stmt::Assign { variable, value } => put!(self, "__x{variable} = {};", self.value(value)),
            Stmt::Store { place, value } => {
                let (cursor, slot) = self.cursor(place);
                let store = match self.lanes {
                    Some(_) => format!("{cursor}.write({slot}, {}, {});", self.at(), self.spread(value)),
                    None => format!("{cursor}.put({});", self.value(value)),
                };
                put!(
                    self,
                    "if {} {{ {store} }}",
                    self.plan.code.operands_of(place).1.map_or("true".into(), |guard| self.value(guard))
                );
            }
            Stmt::Feed { fold, ref args } => self.feed(fold, args),
            Stmt::Sweep(ref sweep) if self.path.is_empty() => self.nest(sweep),
            Stmt::Sweep(ref sweep) => self.inner(sweep),
            Stmt::Combine(ref folds) => folds.iter().for_each(|fold| put!(self, "let __v{fold} = __r{fold}.finish();")),
            // A sweep returns when all of it is done.
            Stmt::Barrier | Stmt::TeamBarrier => {}
            Stmt::If { condition, ref sides } => {
                put!(self, "if {} {{", self.value(condition));
                self.body(&sides[0]);
                put!(self, "}} else {{");
                self.body(&sides[1]);
                put!(self, "}}");
            }
            Stmt::Loop { label, ref body } => {
                put!(self, "'l{label}: loop {{");
                self.body(body);
                put!(self, "}}");
            }
            Stmt::Jump(Jump { label, leaves }) => {
                put!(self, "{} 'l{label};", if leaves { "break" } else { "continue" })
            }
            Stmt::Report(status) => put!(self, "if {0} != 0 {{ return {0} }}", self.value(status)),
        }
    }

    fn feed(&mut self, fold: Id, args: &[Id]) {
        let position = args.get(1).map_or("0".into(), |&position| self.value(position));
        let Some(lanes) = self.lanes else { return put!(self, "__r{fold}.push({}, {position});", self.value(args[0])) };
        let values = self.spread(args[0]);
        match self.plan.code.graph[fold].op {
            Op::Fold { depth, .. } if depth > lanes => put!(self, "__r{fold}.push({values}, {position});"),
            Op::Fold { .. } => {
                put!(self, "__r{fold}.extend({values}, {});", args.get(1).map_or("&[]".into(), |&it| self.spread(it)))
            }
            _ => put!(self, "__r{fold}.add({values});"),
        }
    }
}
