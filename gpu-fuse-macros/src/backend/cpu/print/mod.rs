//! Prints the CPU's outline as Rust. The text goes in a module of its own, which imports only the runtime.
//!
//! | Name | Is |
//! | --- | --- |
//! | `__v7`, `__x2` | Expression 7 and variable 2. One that differs from lane to lane is a slice |
//! | `__o7`, `__b3` | Where the lanes of expression 7 are to be written, and a buffer of `B` lanes |
//! | `__r7`, `__m7` | The accumulator of fold 7, and what a row remembers of expression 7 |
//! | `__p7_2`, `__w7_2` | The panels through which access 2 loads and stores expression 7 |
//! | `__z3` | The lanes of a variable |
//! | `__d1`, `__c2` | The span of domain 1, and the version of a nest that this call takes |
//! | `__e1`, `__u1` | If domain 1 moves: its extents, and the span of one element |
//! | `__a0_1` | Whether the tiles of domain 1 go along rows, where domain 0 has the lanes |
//! | `__t0_1`, `__p0` | Whether the nest of domains 0 and 1 is tall, and the panels of its tile |
//! | `__at0` | The current block of the sweep at depth 0, or in a plain loop its index |
//! | `__q7` | In a plain loop, what the current piece gives fold 7 |
//! | `__g2` | Whether the strides suit the groups of a plain loop |
//! | `__f7`, `__i7` | In such a loop, the cursor of load 7 at the sweep's first element, and at the current one |
//! | `__h7`, `__n0` | The group of load or fold 7, and that of the loop's first store |

mod blocks;
mod collectives;
mod groups;
mod memory;
mod plain;
mod sweeps;
mod tiles;

use super::outline::{Column, Item};
use crate::backend::lanes::Nesting;
use crate::backend::{computed, rust};
use crate::contract::{fault, first_scalar};
use crate::loop_ir::{ExprId, Layout, Op, Plan, Stmt};
use crate::text::{Text, list, put};
use crate::types::Ty;
use std::collections::BTreeMap;

pub fn print(plan: &Plan, layout: &Layout, outline: &[Item]) -> String {
    let generics = &plan.interface.generics;
    let bounds = generics
        .iter_enumerated()
        .map(|(id, it)| format!("{id:?}: Stored<Compute: {}>", rust::bounds(it.kind).join(" + ")));
    let mut printer = Printer {
        at: Nesting::outermost(plan),
        layout,
        generics: list(generics.indices().map(Ty::Generic)),
        bounds: list(bounds),
        out: Text::default(),
        hooks: crate::hooks::module(),
        is_plain: false,
        may_go_along: false,
        buffers: 0,
        lasting: Vec::new(),
        columns: Vec::new(),
        choices: Vec::new(),
        grouped: Vec::new(),
        stepped: BTreeMap::new(),
        declared: BTreeMap::new(),
    };
    let witnesses = list(generics.indices().map(|id| format!("_: PhantomData<{id:?}>")));
    // As a parameter, the words are known not to change, so loops need not load them again after each store.
    put!(printer, "#[inline(never)]");
    put!(printer, open "pub(super) unsafe fn __kernel<{}>(__arguments: &Arguments<'_>, __words: &[u64], {witnesses}) -> u64 {{", printer.bounds);
    put!(printer, open "unsafe {{");
    for (&id, word) in layout.scalars.iter().zip(first_scalar(layout.words, layout.scalars.len())..) {
        put!(printer, "let __v{id}: {} = Arguments::scalar(__arguments, {word});", printer.ty(id));
    }
    for domain in plan.domains.indices() {
        match plan.moves(domain) {
            true => put!(printer, "let __u{domain} = Span::unit(__arguments, {domain});"),
            false => put!(printer, "let __d{domain} = Span::of(__arguments, {domain});"),
        }
    }
    let before = printer.out.mark();
    if plan.is_only_for_gpus() {
        put!(printer, "::core::assert!(false, \"this kernel is only for GPUs\");");
    } else {
        printer.body(outline);
    }
    printer.out.insert(before, &printer.choices.join(" "));
    put!(printer, close "}}");
    put!(printer, "{}", fault::NONE);
    put!(printer, close "}}");
    printer.out.finish()
}

/// One `let` for all of `variables`. Each `let` opens a scope that lasts to the end of its block, and LLVM overflows
/// its stack on the debug information of some three thousand nested scopes.
fn declaration(variables: &BTreeMap<String, String>) -> String {
    if variables.is_empty() {
        return String::new();
    }
    let (names, types) = (list(variables.keys().map(|name| format!("mut {name}"))), list(variables.values()));
    format!("let ({names},): ({types},);")
}

/// Lane `__k` of a slice, as a place. An unoptimised build indexes an array without a call, and an optimised one needs
/// no check, as it knows that there are few lanes.
fn lane(slice: &str, ty: &str) -> String {
    format!("(*(&raw const *{slice} as *const AllLanes<{ty}>))[__k]")
}

fn lane_mut(slice: &str, ty: &str) -> String {
    format!("(*(&raw mut *{slice} as *mut AllLanes<{ty}>))[__k]")
}

struct Printer<'a> {
    at: Nesting<'a>,
    layout: &'a Layout,
    /// The kernel's type parameters, bare and with their bounds.
    generics: String,
    bounds: String,
    out: Text,
    hooks: Option<String>,
    /// It is printing the plain version of a nest.
    is_plain: bool,
    /// The current version's tiles may go along rows.
    may_go_along: bool,
    /// How many buffers the current version of a nest has declared.
    buffers: usize,
    /// What is to be declared before the loop over the blocks of lanes, so that it lasts from block to block.
    lasting: Vec<String>,
    /// The `columns` of the innermost open sweep.
    columns: Vec<Column>,
    /// The choices among the versions of each nest and the ways of its tiles, which are made once, before any loop.
    choices: Vec<String>,
    /// The `__g` of each plain loop of the current nest that has groups.
    grouped: Vec<String>,
    /// Within such a loop, the number of the `__i` of each load and place.
    stepped: BTreeMap<ExprId, ExprId>,
    /// The variables that are to be declared at the top of the open body, and their types.
    declared: BTreeMap<String, String>,
}

impl Printer<'_> {
    fn ty(&self, id: ExprId) -> String {
        computed(self.at.graph[id].ty)
    }

    fn value(&self, id: ExprId) -> String {
        let ty = self.at.graph[id].ty;
        let literal = self.at.graph.as_literal(id);
        literal.map_or_else(|| format!("__v{id}"), |literal| rust::literal(literal, ty, &ty.to_string(), "__fuse"))
    }

    /// The value of a `Let` that loads nothing.
    fn expression(&self, id: ExprId) -> String {
        let expr = &self.at.graph[id];
        let Op::Map(operation, operands) = &expr.op else { unreachable!("a `Let` loads or maps") };
        let operands: Vec<_> = operands.iter().map(|&operand| self.value(operand)).collect();
        let by_path = || rust::elementwise(*operation, &operands, &expr.ty.to_string(), "__fuse");
        rust::operator(*operation, &operands, self.at.graph[self.at.graph.operands(id)[0]].ty, expr.ty)
            .unwrap_or_else(by_path)
    }

    /// The current block of the sweep that has the lanes.
    fn block(&self) -> String {
        format!("__at{}", self.at.lanes.expect("there are lanes"))
    }

    /// Gives a variable its value, and leaves it to the top of the body to declare it. See [`declaration`].
    fn bind(&mut self, name: String, ty: &str, value: &str) {
        put!(self, "{name} = {value};");
        self.declared.insert(name, ty.into());
    }

    fn define(&mut self, id: ExprId, value: &str) {
        self.bind(format!("__v{id}"), &self.ty(id), value);
    }

    /// Declares room for a block of lanes, and returns an expression for it.
    fn buffer(&mut self, ty: &str) -> String {
        self.buffers += 1;
        self.bind(format!("__b{}", self.buffers), "_", &format!("LaneBuffer::<{ty}, B>::UNINIT"));
        format!("LaneBuffer::take(&mut __b{}, {}.len)", self.buffers, self.block())
    }

    /// `id` as a slice with a value for each lane.
    fn spread(&mut self, id: ExprId) -> String {
        if self.at.varies(id) {
            return self.value(id);
        }
        format!("splat({}, {})", self.value(id), self.buffer(&self.ty(id)))
    }

    /// What `print` prints, after the declaration of the variables that it binds.
    fn scope(&mut self, print: impl FnOnce(&mut Self)) {
        let (top, outer) = (self.out.mark(), std::mem::take(&mut self.declared));
        print(self);
        let declared = std::mem::replace(&mut self.declared, outer);
        self.out.insert(top, &declaration(&declared));
    }

    fn body(&mut self, items: &[Item]) {
        let scalars = items.iter().filter(|item| matches!(item, Item::Simple(Stmt::Let(_)))).count();
        self.scope(|printer| {
            printer.count(&format!("{scalars} + {}", items.iter().map(Item::operations).sum::<usize>()));
            items.iter().for_each(|item| printer.item(item));
        });
    }

    /// Tells the fuzzer, if it is watching, of so many `operations`. Their last term is for each lane.
    fn count(&mut self, operations: &str) {
        if let Some(hooks) = self.hooks.clone() {
            let lanes = self.at.lanes.map_or("1".into(), |depth| format!("__at{depth}.len"));
            put!(self, "{hooks}::count({operations} * {lanes});");
        }
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Simple(stmt) => self.simple(stmt),
            Item::If { condition, sides } => {
                put!(self, open "if {} {{", self.value(*condition));
                self.body(&sides[0]);
                put!(self, reopen "}} else {{");
                self.body(&sides[1]);
                put!(self, close "}}");
            }
            Item::Loop { label, body } => {
                put!(self, open "{label:?}: loop {{");
                self.body(body);
                put!(self, close "}}");
            }
            Item::Scope(body) => {
                put!(self, open "{{");
                self.body(body);
                put!(self, close "}}");
            }
            Item::Nest { sweep, versions, plain, is_in_loop } => {
                self.nest(sweep, versions, plain.as_ref(), *is_in_loop)
            }
            Item::Shared(shared) => self.inner(shared),
            Item::PerLane { sweep, columns, body } => self.per_lane(sweep, columns, body),
            Item::Plain(plain) => self.plain(plain),
            Item::Tiled(tile) => self.tiled(tile),
            Item::Folded(tile) => self.folded(tile),
            Item::Collective(collected) => self.collective(collected),
            Item::Results { id, target } => {
                self.output(*id, *target);
                put!(self, "__next(__o{id}); let __v{id} = filled(__o{id});");
            }
            Item::Prefetch { load, part, parts } => {
                let (cursor, slot) = self.cursor(*load);
                put!(self, "Cursor::prefetch({cursor}, {slot}, {}, {part}, {parts});", self.block());
            }
            Item::Load { id, method } => self.load_block(*id, method),
            Item::Mask { id, tests } => self.mask(*id, tests),
            Item::Costly { id, target, reuse } => self.costly(*id, *target, *reuse),
            Item::Each { each, masks, targets } => self.each(each, masks, targets),
        }
    }

    fn simple(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(id) if self.at.graph[id].op.as_load().is_some() => self.load_one(id),
            Stmt::Let(id) => self.define(id, &self.expression(id)),
            Stmt::Read { id, variable } => put!(self, "let __v{id} = __x{variable};"),
            Stmt::Declare { variable, copy_of: Some(other) } => put!(self, "let mut __x{variable} = __x{other};"),
            Stmt::Declare { variable, copy_of: None } => {
                let declared = self.at.graph.variables[variable];
                if self.at.is_per_lane(variable) {
                    self.buffers += 1;
                    let (room, lanes) = (format!("__b{}", self.buffers), format!("__z{}", self.buffers));
                    self.lasting.push(format!("let mut {room} = LaneBuffer::<{}, B>::UNINIT;", computed(declared.ty)));
                    self.lasting.push(format!(
                        "let {lanes} = splat(zero(), LaneBuffer::take(&mut {room}, Blocks::longest(&__blocks)));"
                    ));
                    put!(self, "let __x{variable} = &mut *{lanes};");
                } else {
                    put!(self, "let mut __x{variable} = zero::<{}>();", computed(declared.ty));
                }
            }
            Stmt::Assign { variable, value } => put!(self, "__x{variable} = {};", self.value(value)),
            Stmt::Store { place, value } => self.store(place, value),
            Stmt::Feed { fold, value, position } => self.feed(fold, value, position),
            Stmt::Combine(ref folds) | Stmt::Check(ref folds) => {
                folds.iter().for_each(|&id| self.define(id, &format!("Reducer::finish(__r{id})")))
            }
            // A sweep returns when all of it is done, and has then given its faults to the status.
            Stmt::Barrier | Stmt::Agree(_) | Stmt::TeamBarrier => {}
            Stmt::Jump(jump) => put!(self, "{} {:?};", jump.keyword(), jump.label()),
            Stmt::Report(code) => put!(self, "if {0} != {1} {{ return {0} }}", self.value(code), fault::NONE),
            Stmt::Log(print, ref values) => {
                let values = list(values.iter().map(|&id| format!("logged({})", self.value(id))));
                put!(self, "Arguments::log(__arguments, {print}, &[{values}]);")
            }
            Stmt::Sweep(_) | Stmt::If { .. } | Stmt::Loop { .. } | Stmt::Solo(_) => unreachable!("it has a body"),
        }
    }
}
