//! Prints the CPU's kernel: the plan's sweeps, a block of lanes at a time.
//!
//! Cheap operations fuse into plain loops over slices, which LLVM vectorises. Loads, stores, reductions and costly
//! functions are calls into the runtime, which is compiled once. Which sweep of a nest gets the lanes depends on
//! extents and strides, so a nest is printed once for each choice.

use super::lanes::{Fused, Item, group, lane_variables};
use super::rust::expression;
use super::{Text, list, put};
use crate::graph::{Id, Op};
use crate::plan::{Layout, Memory, Plan, Role, Start, Stmt, Sweep};
use crate::program::{Jump, Program};
use crate::types::Ty;
use std::collections::{BTreeMap, BTreeSet};

/// The most lanes in a block, and the most that all of a sweep's buffers may have, to stay in the first cache.
const MAX_LANES: usize = 512;
const MAX_BUFFERED: usize = 6144;
/// Deeper sweeps never get the lanes.
const MAX_LANE_DEPTH: usize = 2;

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
        stores: Vec::new(),
        buffers: 0,
        generics,
    };
    let witnesses = list((0..program.generics.len()).map(|k| format!("_: __fuse::PhantomData<T{k}>")));
    put!(printer, "unsafe fn __kernel<{}>(frame: &__fuse::Frame<'_>, {witnesses}) -> __fuse::u8 {{", printer.bounds);
    put!(printer, "use __fuse::*;");
    put!(printer, "unsafe {{");
    for (index, &id) in layout.arguments.iter().enumerate() {
        put!(
            printer,
            "let v{id}: {} = frame.argument({});",
            printer.ty(id),
            layout.words - layout.arguments.len() + index
        );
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
    /// The classes of the open sweeps. The one at depth `d` is called `at{d}`.
    path: Vec<usize>,
    /// The depth that is to get the lanes, and that of the open sweep that has them.
    wanted: usize,
    lanes: Option<usize>,
    /// What the current nest writes.
    stores: Vec<usize>,
    buffers: usize,
}

/// The place that a value is stored to, if it can be computed there.
#[derive(PartialEq)]
enum Target {
    Written(Id),
    /// The loop that computes it is also all that loads from the place.
    Updated(Id),
}

type Targets = BTreeMap<Id, Target>;

fn computed(ty: Ty) -> String {
    if let Ty::Generic(_) = ty { format!("Compute<{ty}>") } else { ty.computed().to_string() }
}

/// How many sweeps deep `body` goes.
fn height(body: &[Stmt]) -> usize {
    body.iter()
        .filter_map(|stmt| if let Stmt::Sweep(it) = stmt { Some(1 + height(&it.body)) } else { None })
        .max()
        .unwrap_or(0)
}

/// Nested pairs, which is how the runtime takes any number of accumulators.
fn pairs(items: impl DoubleEndedIterator<Item = String>) -> String {
    items.rfold("()".into(), |rest, item| format!("({item}, {rest})"))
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
        if self.is_literal(id) { self.expression(id) } else { format!("v{id}") }
    }

    fn expression(&self, id: Id) -> String {
        let node = &self.plan.code.graph[id];
        expression(node, &node.args.iter().map(|&arg| self.value(arg)).collect::<Vec<_>>(), &node.ty.to_string())
    }

    fn at(&self) -> String {
        format!("at{}", self.lanes.expect("there are lanes"))
    }

    /// Declares room for a block of lanes, and returns an expression for it.
    fn buffer(&mut self, ty: &str) -> String {
        self.buffers += 1;
        put!(self, "let mut b{} = Buffer::<{ty}, B>::UNINIT;", self.buffers);
        format!("b{}.take({}.len)", self.buffers, self.at())
    }

    /// `id` as a slice with a value for each lane.
    fn spread(&mut self, id: Id) -> String {
        if self.is_lanes(id) {
            self.value(id)
        } else {
            format!("splat({}, {})", self.value(id), self.buffer(&self.ty(id)))
        }
    }

    fn body(&mut self, body: &[Stmt]) {
        if self.lanes.is_none() {
            return body.iter().for_each(|stmt| self.stmt(stmt));
        }
        let items = group(self.plan, body, |stmt| self.fuses(stmt));
        let (last, targets) = self.targets(&items);
        for (position, item) in items.iter().enumerate() {
            let own = if Some(position) == last { &targets } else { &Targets::new() };
            match *item {
                Item::Whole(&Stmt::Let(id)) if targets.values().any(|target| *target == Target::Updated(id)) => {}
                Item::Whole(&Stmt::Let(id)) if self.is_lanes(id) && self.plan.code.access_of(id).is_none() => {
                    self.costly(id, own)
                }
                Item::Whole(stmt) => self.stmt(stmt),
                Item::Loop(ref fused) => self.each(fused, own),
            }
        }
    }

    /// The last computation of a body, which can write straight to where its values are stored, as nothing reads
    /// after it.
    fn targets(&self, items: &[Item]) -> (Option<usize>, Targets) {
        let code = &self.plan.code;
        let last = items.iter().rposition(|item| !matches!(item, Item::Whole(Stmt::Store { .. } | Stmt::Feed { .. })));
        let fused = last.and_then(|last| if let Item::Loop(fused) = &items[last] { Some(fused) } else { None });
        if fused.is_some_and(|fused| fused.defined.iter().any(|&id| self.is_stored(id))) {
            return (None, Targets::new());
        }
        let target = |item: &Item| {
            let Item::Whole(&Stmt::Store { place, value }) = *item else { return None };
            let mut users = items
                .iter()
                .enumerate()
                .filter(|(_, item)| item.uses(self.plan).contains(&place))
                .map(|(user, _)| user);
            let is_updated = fused.is_some_and(|fused| fused.outputs.contains(&value))
                && users.next() == last
                && users.next().is_none();
            code.operands_of(place)
                .1
                .is_none()
                .then_some((value, if is_updated { Target::Updated(place) } else { Target::Written(place) }))
        };
        (last, items.iter().filter_map(target).collect())
    }

    fn fuses(&self, stmt: &Stmt) -> bool {
        let code = &self.plan.code;
        match *stmt {
            Stmt::Let(id) if self.is_lanes(id) => match code.graph[id].op {
                Op::Apply(prim) => !prim.is_costly(),
                Op::Load { access, .. } => {
                    let is_affine = code.accesses[access].vars().any(|var| Some(var.depth) == self.lanes);
                    !is_affine || code.operands_of(id).0.iter().any(|&index| self.is_lanes(index))
                }
                _ => true,
            },
            Stmt::Read { variable, .. } | Stmt::Assign { variable, .. } => self.variables.contains(&variable),
            _ => false,
        }
    }

    /// Declares `o{id}`, where the lanes of `id` are to be written.
    fn output(&mut self, id: Id, targets: &Targets) {
        let buffer = self.buffer(&self.ty(id));
        let (method, (cursor, slot)) = match targets.get(&id) {
            Some(&Target::Written(place)) => ("target", self.cursor(place)),
            Some(&Target::Updated(place)) => ("update", self.cursor(place)),
            None => return put!(self, "let o{id} = {buffer};"),
        };
        put!(self, "let o{id} = {cursor}.{method}({slot}, &{}, {buffer});", self.at());
    }

    fn costly(&mut self, id: Id, targets: &Targets) {
        let Op::Apply(prim) = self.plan.code.graph[id].op else { unreachable!("other lanes are fused") };
        let args: Vec<_> = self.plan.code.graph[id].args.iter().map(|&arg| self.spread(arg)).collect();
        self.output(id, targets);
        put!(self, "Real::{}_block({}, o{id});", prim.row().name, list(args));
        put!(self, "let v{id} = filled(o{id});");
    }

    /// A loop is a function of its own: parameters tell LLVM that slices do not alias, and it has SIMD versions.
    fn each(&mut self, fused: &Fused, targets: &Targets) {
        let (code, mut params, mut lines) = (&self.plan.code, BTreeMap::new(), Vec::new());
        let operands = fused.stmts.iter().flat_map(|stmt| stmt.operands(&code.graph));
        for id in operands.filter(|id| !fused.defined.contains(id) && !self.is_literal(*id)).collect::<BTreeSet<_>>() {
            if let Some((new, _)) = targets.iter().find(|(_, target)| **target == Target::Updated(id)) {
                lines.push(format!("let v{id} = o{new}.get_unchecked(k).assume_init();"));
                continue;
            }
            params
                .insert(format!("v{id}"), if self.is_lanes(id) { format!("&[{}]", self.ty(id)) } else { self.ty(id) });
            lines.extend(self.is_lanes(id).then(|| format!("let v{id} = *v{id}.get_unchecked(k);")));
        }
        for &stmt in &fused.stmts {
            if let Stmt::Read { variable, id } | Stmt::Assign { variable, value: id } = *stmt {
                params.insert(format!("x{variable}"), format!("&mut [{}]", self.ty(id)));
            }
            lines.push(match *stmt {
                Stmt::Read { id, variable } => format!("let v{id} = *x{variable}.get_unchecked(k);"),
                Stmt::Assign { variable, value } => {
                    format!("*x{variable}.get_unchecked_mut(k) = {};", self.value(value))
                }
                Stmt::Let(id) if code.access_of(id).is_some() => self.gather(id, &mut params),
                Stmt::Let(id) => format!("let v{id}: {} = {};", self.ty(id), self.expression(id)),
                _ => unreachable!("nothing else fuses"),
            });
        }
        for &id in &fused.outputs {
            self.output(id, targets);
            params.insert(format!("o{id}"), format!("&mut [MaybeUninit<{}>]", self.ty(id)));
            lines.push(format!("o{id}.get_unchecked_mut(k).write(v{id});"));
        }
        let params = list(params.iter().map(|(name, ty)| format!("{name}: {ty}")));
        put!(
            self,
            "__fuse::each!([{}] [{}] ({params}) k < {}.len => {{ {} }});",
            self.bounds,
            self.generics,
            self.at(),
            lines.join(" ")
        );
        fused.outputs.iter().for_each(|id| put!(self, "let v{id} = filled(o{id});"));
    }

    /// A load whose index is computed for each lane.
    fn gather(&mut self, id: Id, params: &mut BTreeMap<String, String>) -> String {
        let (code, (cursor, slot)) = (&self.plan.code, self.cursor(id));
        let site = &self.layout.sites[self.layout.site(self.plan, id, &self.path)];
        put!(self, "let c{id} = {cursor};");
        params.insert(format!("c{id}"), format!("Cursor<'_, {}>", self.element(site.access)));
        let mut element = format!("c{id}");
        if code.accesses[site.access].vars().any(|var| Some(var.depth) == self.lanes) {
            let buffer = self.buffer("usize");
            put!(self, "let f{id} = c{id}.offsets({slot}, &{}, 0, {buffer});", self.at());
            params.insert(format!("f{id}"), "&[usize]".into());
            element += &format!(".moved(*f{id}.get_unchecked(k))");
        }
        let (indices, guard) = code.operands_of(id);
        for (k, &index) in indices.iter().enumerate().filter(|&(_, &index)| self.is_lanes(index)) {
            element += &format!(".by({}, v{index})", site.slots[site.slots.len() - 2] + k);
        }
        format!("let v{id} = {element}.gather({});", guard.map_or("true".into(), |guard| self.value(guard)))
    }

    fn element(&self, access: usize) -> String {
        match self.plan.code.buffer_of(access) {
            buffer if buffer.memory == Memory::Positions => "u8".into(),
            buffer if matches!(buffer.memory, Memory::Scratch { .. }) => computed(buffer.ty),
            buffer => buffer.ty.to_string(),
        }
    }

    /// The access of `id`, moved along every index that is the same for all lanes, and the lanes' first stride.
    fn cursor(&self, id: Id) -> (String, usize) {
        let (site, code) = (&self.layout.sites[self.layout.site(self.plan, id, &self.path)], &self.plan.code);
        let depths: BTreeSet<_> =
            code.accesses[site.access].vars().map(|var| var.depth).filter(|&depth| Some(depth) != self.lanes).collect();
        let along = depths.into_iter().map(|depth| format!(".at({}, &at{depth})", site.slots[depth]));
        let indices = if let Op::Load { .. } = code.graph[id].op { code.operands_of(id).0 } else { &[] };
        let scalars = indices.iter().enumerate().filter(|&(_, &index)| !self.is_lanes(index));
        let by =
            scalars.map(|(k, &index)| format!(".by({}, {})", site.slots[site.slots.len() - 2] + k, self.value(index)));
        let lanes = self.lanes.filter(|_| site.class.is_some()).map_or(0, |depth| site.slots[depth]);
        (
            format!(
                "frame.cursor::<{}>({}){}",
                self.element(site.access),
                site.word,
                along.chain(by).collect::<String>()
            ),
            lanes,
        )
    }

    /// Whether the nest may overwrite what `load` reads.
    fn is_stored(&self, load: Id) -> bool {
        let code = &self.plan.code;
        code.access_of(load).is_some_and(|read| self.stores.iter().any(|&store| code.overlap(store, read)))
    }

    fn load(&mut self, id: Id) {
        let code = &self.plan.code;
        let is_position = code.buffer_of(code.access_of(id).expect("a load")).memory == Memory::Positions;
        let ((cursor, slot), guard) = (self.cursor(id), code.operands_of(id).1);
        if !self.is_lanes(id) {
            let get = if is_position {
                "position()".into()
            } else {
                format!("get({})", guard.map_or("true".into(), |it| self.value(it)))
            };
            return put!(self, "let v{id} = {cursor}.{get};");
        }
        let (mask, buffer, at) = (guard.map(|guard| self.spread(guard)), self.buffer(&self.ty(id)), self.at());
        match mask {
            _ if is_position => put!(self, "let v{id} = {cursor}.positions({slot}, &{at}, {buffer});"),
            Some(mask) => {
                put!(self, "let v{id} = {cursor}.read_where({slot}, &{at}, {mask}, {}, {buffer});", !self.is_stored(id))
            }
            None => put!(self, "let v{id} = {cursor}.read({slot}, &{at}, {}, {buffer});", !self.is_stored(id)),
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(id) if self.plan.code.access_of(id).is_some() => self.load(id),
            Stmt::Let(id) => put!(self, "let v{id}: {} = {};", self.ty(id), self.expression(id)),
            Stmt::Read { id, variable } => put!(self, "let v{id} = x{variable};"),
            Stmt::Declare { variable, ty, start: Start::Zero } => {
                put!(self, "let mut x{variable} = zero::<{}>();", computed(ty))
            }
            Stmt::Declare { variable, start: Start::CopyOf(other), .. } => {
                put!(self, "let mut x{variable} = x{other};")
            }
            Stmt::Declare { variable, ty, start: Start::Lanes } => {
                put!(self, "let x{variable} = splat(zero(), {});", self.buffer(&computed(ty)))
            }
            Stmt::Assign { variable, value } => put!(self, "x{variable} = {};", self.value(value)),
            Stmt::Store { place, value } => {
                let (cursor, slot) = self.cursor(place);
                let store = match self.lanes {
                    Some(_) => format!("{cursor}.write({slot}, &{}, {});", self.at(), self.spread(value)),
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
            Stmt::Combine(ref folds) => folds.iter().for_each(|fold| put!(self, "let v{fold} = r{fold}.finish();")),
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
        let Some(lanes) = self.lanes else { return put!(self, "r{fold}.push({}, {position});", self.value(args[0])) };
        let values = self.spread(args[0]);
        match self.plan.code.graph[fold].op {
            Op::Fold { depth, .. } if depth > lanes => put!(self, "r{fold}.push({values}, {position});"),
            Op::Fold { .. } => {
                put!(self, "r{fold}.extend({values}, {});", args.get(1).map_or("&[]".into(), |&it| self.spread(it)))
            }
            _ => put!(self, "r{fold}.add({values});"),
        }
    }

    fn reducer(&self, fold: Id) -> String {
        let node = &self.plan.code.graph[fold];
        let Op::Fold { reducer, .. } = node.op else { unreachable!("running sums have accumulators of their own") };
        format!("{reducer:?}<{}>", self.ty(node.args[0]))
    }

    /// An outermost sweep, in each of its versions.
    fn nest(&mut self, sweep: &Sweep) {
        self.stores.clear();
        Stmt::walk(&sweep.body, None, &mut |stmt, _| {
            let store = stmt.touch(&self.plan.code).filter(|(_, writes)| *writes);
            self.stores.extend(store.and_then(|(place, _)| self.plan.code.access_of(place)));
        });
        let deepest =
            if self.plan.classes[sweep.class].role == Role::Rows { height(&sweep.body).min(MAX_LANE_DEPTH) } else { 0 };
        let choice = if deepest > 0 { format!("frame.lane_depth({}, {deepest})", sweep.class) } else { "0".into() };
        put!(self, "let {} = match {choice} {{", pairs(sweep.folds.iter().map(|fold| format!("r{fold}"))));
        for depth in 0..=deepest {
            (self.wanted, self.buffers) = (depth, 0);
            put!(self, "{} => {{", if depth == deepest { "_".into() } else { depth.to_string() });
            self.shared(sweep, &sweep.folds);
            put!(self, "const B: usize = {};", 1 << (MAX_BUFFERED / self.buffers.max(1)).clamp(16, MAX_LANES).ilog2());
            put!(self, "sums");
            put!(self, "}}");
        }
        put!(self, "}};");
    }

    /// A sweep that threads may share. It leaves `sums`: fresh accumulators for `folds`, fed by it.
    fn shared(&mut self, sweep: &Sweep, folds: &[Id]) {
        let (class, depth) = (sweep.class, self.path.len());
        let has_lanes = depth == self.wanted || height(&sweep.body) == 0;
        let (types, names) =
            (pairs(folds.iter().map(|&it| self.reducer(it))), pairs(folds.iter().map(|it| format!("r{it}"))));
        match sweep.body.iter().find_map(|stmt| if let Stmt::Sweep(it) = stmt { it.folds.first() } else { None }) {
            Some(&sum) if self.plan.classes[class].role == Role::Prefix => {
                put!(self, "let sums = frame.scan::<{}, {types}>({class}, &|span, prefix, {names}| {{", self.ty(sum));
            }
            _ => put!(self, "let sums = frame.sweep::<{types}>({class}, {has_lanes}, &|span, {names}| {{"),
        }
        put!(self, "for at{depth} in span.blocks({}) {{", if has_lanes { "B" } else { "1" });
        self.within(sweep, has_lanes.then_some(depth));
        put!(self, "}}");
        put!(self, "}});");
    }

    fn within(&mut self, sweep: &Sweep, lanes: Option<usize>) {
        let outer = std::mem::replace(&mut self.lanes, lanes);
        self.path.push(sweep.class);
        self.body(&sweep.body);
        self.path.pop();
        self.lanes = outer;
    }

    fn inner(&mut self, sweep: &Sweep) {
        let (Sweep { class, folds, body }, depth) = (sweep, self.path.len());
        if self.plan.classes[*class].role == Role::Values {
            return self.running(sweep);
        }
        if self.lanes.is_some() {
            folds.iter().for_each(|&fold| {
                put!(self, "let mut r{fold} = Lanes::<{}, B>::new({}.len);", self.reducer(fold), self.at())
            });
            put!(self, "for at{depth} in frame.span({class}).blocks(1) {{");
            self.within(sweep, self.lanes);
            put!(self, "}}");
            for &fold in folds {
                self.output(fold, &BTreeMap::new());
                put!(self, "r{fold}.finish(o{fold});");
                put!(self, "let v{fold} = filled(o{fold});");
            }
            return;
        }
        let fed: Vec<_> = body
            .iter()
            .filter_map(|stmt| if let Stmt::Feed { fold, .. } = stmt { Some(*fold) } else { None })
            .collect();
        self.shared(sweep, &fed);
        put!(self, "let {} = sums;", pairs(fed.iter().map(|fold| format!("s{fold}"))));
        for fold in fed {
            if folds.contains(&fold) {
                put!(self, "let v{fold} = s{fold}.finish();")
            } else {
                put!(self, "r{fold}.merge(s{fold});")
            }
        }
    }

    /// The values of a block of segments or of running sums, which have lanes of their own.
    fn running(&mut self, sweep: &Sweep) {
        let (sum, class) = (sweep.folds[0], sweep.class);
        self.output(sum, &BTreeMap::new());
        if self.plan.code.access_of(sum).is_some() {
            let bounds = format!("{}.bounds(&at0)", self.cursor(sum).0);
            put!(self, "let mut r{sum} = Segments::new({bounds}, frame.span({class}), o{sum});");
        } else {
            put!(self, "let mut r{sum} = prefix.block(&at0, frame.span({class}), o{sum});");
        }
        put!(self, "for at1 in r{sum}.span().blocks(B) {{");
        self.within(sweep, Some(1));
        put!(self, "}}");
        put!(self, "let Some(v{sum}) = r{sum}.sums() else {{ continue }};");
    }
}
