//! The tracer, which evaluates a body symbolically: each variable holds nodes, and each operation adds one.
//!
//! ```text
//! let d = dot(a, b);      %1 = mul a, b    %2 = reduce sum %1     and a check that `a` and `b` are as long
//! d * c * cfg.rate        %3 = mul %2, c   %4 = input0   %5 = mul %3, %4
//! ```
//! `cfg.rate` is a host expression, which is left to rustc. Closures and the module's other functions are inlined.

mod advice;
mod aggregates;
mod aliases;
mod arguments;
mod assign;
mod bounded;
mod branches;
mod builtins;
mod calls;
mod changes;
mod claims;
mod collectives;
mod definition;
mod draws;
mod drops;
mod effects;
mod expr;
mod fields;
mod generics;
mod gradients;
mod host_expr;
mod imports;
mod index;
mod infer_generics;
mod locals;
mod loops;
mod macros;
mod matches;
mod nameable;
mod numbers;
mod origins;
mod params;
mod patterns;
mod peek;
mod resolve;
mod results;
mod scope;
mod sequences;
mod shadowing;
mod shapes;
mod sources;
mod structs;
mod typing;
mod vectors;

pub use definition::{Definition, trace_definition};
pub use imports::{REPORTED, Role, is_stand_in, role};

use super::host::{HostCode, LocalId, TypeId};
use super::limits::{MAX_OPERATIONS, too_long};
use super::signature::Signature;
use super::{Function, Namer};
use crate::array_ir::{Builder, ExportId, InputId, NodeId, Op, Program};
use crate::ops::{Literal, Prim};
use crate::types::{Generic, Ty};
use index_vec::IndexVec;
use proc_macro2::{Ident, Span};
use quote::ToTokens;
use scope::{Scope, Variable, VariableId};
use std::collections::{BTreeMap, BTreeSet};
use syn::ext::IdentExt;
use syn::{Error, Expr, ItemFn, Result};
use typed_arena::Arena;

/// The tokens that an error points at.
type At<'a> = &'a dyn ToTokens;

fn error<T>(at: At, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(at, message))
}

/// The file and the line of `span`. Only rustc's own tokens have those.
fn place_of(span: Span) -> String {
    let span = proc_macro::is_available().then(|| span.unwrap());
    span.map_or(String::new(), |span| format!("{}:{}", span.file(), span.line()))
}

/// One of the kernels that a function may have, of which rustc keeps those that it needs.
#[derive(Clone, Default)]
pub struct Instance {
    /// What its `const` parameters that are ranks stand for.
    pub ranks: Vec<(Ident, usize)>,
    pub has_debug_assertions: bool,
}

pub struct Traced {
    pub program: Program,
    pub host: HostCode,
    /// It has a `debug_assert!`, whether or not that is on.
    pub has_debug_assertion: bool,
}

/// A trace that has failed.
pub struct Failure {
    pub error: Error,
    /// How many were traced before the error.
    pub operations: usize,
    /// The error may come of a stand-in's being an array, where a call would pass something else.
    is_doubtful: bool,
}

/// An error that stops no trace comes after all the operations.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure { error, operations: usize::MAX, is_doubtful: false }
    }
}

pub type Outcome<T> = std::result::Result<T, Failure>;

pub fn trace(kernel: Function, signature: &Signature, instance: &Instance, namer: &Namer) -> Outcome<Traced> {
    let arena = Arena::new();
    retrace(kernel, namer, instance, &arena, |tracer| tracer.launched(signature))
}

/// What shows only after the code that depends on it has been traced.
#[derive(Clone, Default, PartialEq)]
struct Learned {
    /// Faults must be carried through loops and branches.
    carries_faults: bool,
    /// The moves whose source is used again. Both variables then share its local.
    cancelled: BTreeSet<drops::MoveId>,
    /// Each aliased variable that a loop or a branch assigns, after the number of that.
    assigned: BTreeSet<(usize, VariableId)>,
    /// The inputs from the elements of a list that the host needs.
    agreed: BTreeSet<InputId>,
}

/// Runs `body` until it learns nothing more.
fn retrace<'a>(
    function: Function<'a>,
    namer: &'a Namer,
    instance: &'a Instance,
    arena: &'a Arena<Expr>,
    mut body: impl FnMut(&mut Tracer<'a>) -> Result<()>,
) -> Outcome<Traced> {
    let mut learned = Learned::default();
    loop {
        let mut tracer = Tracer::new(function, namer, instance, arena, learned.clone());
        let outcome = body(&mut tracer).map_err(|error| tracer.with_advice(error));
        tracer.learned.carries_faults |= tracer.ir.must_carry_faults();
        if tracer.learned == learned || outcome.is_err() && tracer.learned.agreed == learned.agreed {
            let (operations, is_doubtful) = (tracer.operations, tracer.is_doubtful);
            return outcome.and_then(|()| tracer.finish()).map_err(|error| Failure { error, operations, is_doubtful });
        }
        learned = tracer.learned;
    }
}

struct Tracer<'a> {
    namer: &'a Namer,
    instance: &'a Instance,
    /// Keeps the expressions that are parsed from the arguments of macros.
    arena: &'a Arena<Expr>,
    learned: Learned,
    ir: Builder,

    variables: IndexVec<VariableId, Variable<'a>>,
    scope: Scope<'a>,
    /// The loops round the current expression, outermost first.
    loops: Vec<loops::Loop>,
    /// The same with the branches and choices, and how many have begun in all.
    constructs: Vec<aliases::Construct>,
    constructs_begun: usize,
    /// The functions that are being inlined, after the kernel itself.
    callers: Vec<&'a ItemFn>,

    /// Its `body` has the statements of the current frame.
    host: HostCode,
    frames: Vec<imports::Frame<'a>>,
    frame: usize,
    /// What is known of each of the host code's locals.
    locals: IndexVec<LocalId, locals::Known>,
    /// The names of the user's that locals have taken.
    taken_names: BTreeSet<Ident>,
    /// A node of each input's type, each export, and a node of each type that an imported function is called with.
    inputs: IndexVec<InputId, NodeId>,
    exports: IndexVec<ExportId, NodeId>,
    call_types: IndexVec<TypeId, NodeId>,
    /// The frame whose code reads each input.
    input_frames: BTreeMap<InputId, usize>,
    /// How many places could have moved a value so far.
    moves: drops::MoveId,
    /// The first function that a host expression calls, and that NumPy would make an array with.
    supposed_source: Option<Ident>,

    known_fields: Vec<fields::KnownField>,
    /// For each number of a list's element: its input, the start of that one's column, and the row.
    entries: BTreeMap<NodeId, (InputId, NodeId, aggregates::Row)>,
    /// The arrays of structs as the caller has passed them, and how each frame's host code finds those.
    unchanged: BTreeSet<NodeId>,
    array_origins: BTreeMap<(NodeId, usize), aggregates::Origin>,
    /// The local of each constant that the current frame has indexed, by its path.
    constants: BTreeMap<(Vec<Ident>, usize), LocalId>,

    /// The literals, the negations and the random bits that are written, to be checked once their types are known.
    literals: Vec<(NodeId, Span)>,
    negations: Vec<(NodeId, Span)>,
    drawn_bits: Vec<(NodeId, Span)>,
    /// The nodes that each expression has made, inner expressions first.
    spans: Vec<(std::ops::Range<usize>, Span)>,
    /// The operands of the functions whose results depend on the width of their type.
    unwidened: Vec<NodeId>,
    has_generator: bool,
    /// It is tracing an exported function for its importers, and not as a kernel.
    is_definition: bool,
    /// Its parameters of any type that are taken to be host numbers. Ordinary Rust could do nothing with those.
    stand_in_numbers: BTreeSet<NodeId>,
    has_debug_assertion: bool,
    /// An error has come of using an array as if it were something else, which a stand-in may well be.
    is_doubtful: bool,
    /// What counts against the limits.
    nesting: usize,
    operations: usize,
}

impl<'a> Tracer<'a> {
    fn new(
        function: Function<'a>,
        namer: &'a Namer,
        instance: &'a Instance,
        arena: &'a Arena<Expr>,
        learned: Learned,
    ) -> Self {
        let mut scope = Scope::of(function, 0);
        scope.types.ranks.clone_from(&instance.ranks);
        Tracer {
            namer,
            instance,
            arena,
            ir: Builder::new(&function.item.sig.ident.unraw().to_string(), learned.carries_faults),
            learned,
            variables: IndexVec::new(),
            scope,
            loops: Vec::new(),
            constructs: Vec::new(),
            constructs_begun: 0,
            callers: Vec::new(),
            host: HostCode::default(),
            frames: vec![imports::Frame::new(function, Vec::new())],
            frame: 0,
            locals: IndexVec::new(),
            taken_names: BTreeSet::new(),
            inputs: IndexVec::new(),
            exports: IndexVec::new(),
            call_types: IndexVec::new(),
            input_frames: BTreeMap::new(),
            moves: 0,
            supposed_source: None,
            known_fields: Vec::new(),
            entries: BTreeMap::new(),
            unchanged: BTreeSet::new(),
            array_origins: BTreeMap::new(),
            constants: BTreeMap::new(),
            literals: Vec::new(),
            negations: Vec::new(),
            drawn_bits: Vec::new(),
            spans: Vec::new(),
            unwidened: Vec::new(),
            has_generator: false,
            is_definition: false,
            stand_in_numbers: BTreeSet::new(),
            has_debug_assertion: false,
            is_doubtful: false,
            nesting: 0,
            operations: 0,
        }
    }

    fn declare_generics(&mut self, signature: &Signature) {
        for (name, kind) in &signature.generics {
            let generic = self.ir.types.generics.push(Generic { name: Some(name.to_string()), kind: *kind });
            self.scope.types.elements.push((name.clone(), Ty::Generic(generic)));
        }
        self.frames[0].elements.clone_from(&self.scope.types.elements);
    }

    /// Traces the function as one that callers launch.
    fn launched(&mut self, signature: &Signature<'a>) -> Result<()> {
        self.declare_generics(signature);
        signature.params.iter().try_for_each(|param| self.parameter(param))?;
        let (kernel, params) = (self.kernel(), self.variables.next_idx());
        self.callers.push(kernel);
        let value = self.function_body(&kernel.block)?;
        self.host.returned = self.give(value, &signature.returns, calls::tail(kernel))?;
        for variable in self.variables.indices().take(params.index()) {
            if let Some(storage) = self.variables[variable].param {
                let value = self.array_of(self.variables[variable].value.clone(), &kernel.sig.ident)?;
                self.ir.store_at_end(storage, value);
            }
        }
        for (operand, axis, extent) in self.ir.demanded_extents() {
            let extent = self.new_export(extent);
            self.host.if_empty.push((operand, axis, extent));
        }
        Ok(())
    }

    /// Counts one operation against the limit.
    fn spend(&mut self) -> Result<()> {
        self.operations += 1;
        let is_over = self.operations > MAX_OPERATIONS || self.ir.has_too_many_sites();
        if is_over { Err(too_long(self.frames[0].function.item.sig.ident.span())) } else { Ok(()) }
    }

    /// Makes the checks that had to wait for every type.
    fn finish(mut self) -> Result<Traced> {
        self.operations = 0;
        self.spend()?;
        self.settle_bits()?;
        self.check_borrowed_numbers()?;
        let (program, mut host) = (self.ir.finish(), self.host);
        let graph = &program.graph;
        if let Some(&(_, span)) = self.negations.iter().find(|&&(id, _)| graph[id].ty.is_unsigned()) {
            return Err(expr::negated_unsigned(span));
        }
        if let Some(&(id, span)) = self.literals.iter().find(|&&(id, _)| !fits(&graph[id].op, graph[id].ty)) {
            let ty = typing::describe(graph[id].ty, graph[id].ty.kind(&program.generics), &program.generics);
            return Err(Error::new(span, format!("this does not fit {ty}; use a type that holds it")));
        }
        gradients::check(&program, &self.spans)?;
        host.inputs = self.inputs.iter().map(|&id| graph[id].ty).collect();
        host.exports = self.exports.iter().map(|&id| graph[id].ty).collect();
        host.types = self.call_types.iter().map(|&id| graph[id].ty).collect();
        let negated = graph.ids().filter(|&id| graph[id].op.as_apply(Prim::Neg).is_some());
        host.negated = negated.filter_map(|id| graph[id].ty.as_unnamed(&program.generics)).collect();
        host.unwidened = self.unwidened.iter().filter_map(|&id| graph[id].ty.as_unnamed(&program.generics)).collect();
        Ok(Traced { program, host, has_debug_assertion: self.has_debug_assertion })
    }
}

/// Whether a literal's value is one of its type.
fn fits(op: &Op, ty: Ty) -> bool {
    let Op::Literal(literal) = op else { unreachable!("only literals are listed") };
    match literal {
        Literal::Int(value) => ty.holds(*value),
        Literal::Float(_) if ty.computed() == Ty::F32 => literal.floats().0.is_finite(),
        Literal::Float(_) => literal.floats().1.is_finite(),
    }
}
