//! The tracer, which evaluates a body symbolically: each variable holds nodes, and each operation adds one.
//!
//! ```text
//! let d = dot(a, b);      %1 = mul a, b    %2 = reduce sum %1     and a check that `a` and `b` are as long
//! d * c * cfg.rate        %3 = mul %2, c   %4 = input0   %5 = mul %3, %4
//! ```
//! `cfg.rate` is a host expression, which is left to rustc. Closures and the module's other functions are inlined.

mod arguments;
mod assign;
mod bounded;
mod branches;
mod builtins;
mod calls;
mod changes;
mod claims;
mod collectives;
mod drops;
mod effects;
mod expr;
mod generics;
mod host_expr;
mod index;
mod infer_generics;
mod locals;
mod loops;
mod nameable;
mod patterns;
mod resolve;
mod scope;
mod shadowing;
mod shapes;
mod sources;
mod typing;

use super::host::{HostCode, LocalId};
use super::limits::{MAX_OPERATIONS, too_long};
use super::signature::{Declared, Passed, Signature};
use super::{Module, Namer};
use crate::array_ir::{Builder, InputId, NodeId, Op, Program};
use crate::ops::{Literal, Prim};
use crate::types::{Generic, Ty};
use index_vec::IndexVec;
use proc_macro2::{Ident, Span};
use quote::ToTokens;
use scope::{Binding, Scope, Value, Variable, VariableId};
use std::collections::BTreeSet;
use syn::ext::IdentExt;
use syn::{Error, ItemFn, Path, Result};

/// The tokens that an error points at.
type At<'a> = &'a dyn ToTokens;

fn error<T>(at: At, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(at, message))
}

/// `runtime` is the path of the runtime's crate.
pub fn trace(
    kernel: &ItemFn,
    signature: &Signature,
    module: &Module,
    namer: &Namer,
    runtime: &Path,
) -> Result<(Program, HostCode)> {
    // Two things show only at the end: that faults must be carried through loops, and that a move must be cancelled.
    let (mut carries_faults, mut cancelled) = (false, BTreeSet::new());
    loop {
        let mut tracer = Tracer::new(kernel, module, namer, runtime, carries_faults);
        tracer.moves.cancelled.clone_from(&cancelled);
        tracer.kernel(signature).map_err(|error| tracer.with_advice(error))?;
        let must_carry_faults = carries_faults || tracer.ir.must_carry_faults();
        if must_carry_faults == carries_faults && tracer.moves.cancelled == cancelled {
            return tracer.finish();
        }
        (carries_faults, cancelled) = (must_carry_faults, tracer.moves.cancelled);
    }
}

struct Tracer<'a> {
    kernel: &'a ItemFn,
    module: &'a Module,
    namer: &'a Namer,
    runtime: &'a Path,
    ir: Builder,

    variables: IndexVec<VariableId, Variable<'a>>,
    scope: Scope<'a>,
    /// The loops round the current expression, outermost first.
    loops: Vec<loops::Loop>,
    /// The functions that are being inlined, after the kernel itself.
    callers: Vec<&'a Ident>,

    host: HostCode,
    /// What is known of each of the host code's locals.
    locals: IndexVec<LocalId, locals::Known>,
    /// The names of the user's that locals have taken.
    taken_names: BTreeSet<Ident>,
    inputs: IndexVec<InputId, NodeId>,
    moves: drops::Moves,
    /// The first function that a host expression calls, and that NumPy would make an array with.
    supposed_source: Option<Ident>,

    /// The literals and the negations that are written, to be checked once their types are known.
    literals: Vec<(NodeId, Span)>,
    negations: Vec<(NodeId, Span)>,
    /// What counts against the limits.
    nesting: usize,
    operations: usize,
}

impl<'a> Tracer<'a> {
    fn new(kernel: &'a ItemFn, module: &'a Module, namer: &'a Namer, runtime: &'a Path, carries_faults: bool) -> Self {
        Tracer {
            kernel,
            module,
            namer,
            runtime,
            ir: Builder::new(&kernel.sig.ident.unraw().to_string(), carries_faults),
            variables: IndexVec::new(),
            scope: Scope::of(kernel),
            loops: Vec::new(),
            callers: vec![&kernel.sig.ident],
            host: HostCode::default(),
            locals: IndexVec::new(),
            taken_names: BTreeSet::new(),
            inputs: IndexVec::new(),
            moves: drops::Moves::default(),
            supposed_source: None,
            literals: Vec::new(),
            negations: Vec::new(),
            nesting: 0,
            operations: 0,
        }
    }

    fn kernel(&mut self, signature: &Signature) -> Result<()> {
        for (name, kind) in &signature.generics {
            let generic = self.ir.types.generics.push(Generic { name: Some(name.to_string()), kind: *kind });
            self.scope.elements.push((name.clone(), Ty::Generic(generic)));
        }
        let mut updated = Vec::new();
        for param in &signature.params {
            let Declared::Array(array) = param.declared else {
                let local = self.host_param(param);
                self.declare(&param.name, Value::Host(local), Binding::local(param.mutable));
                continue;
            };
            let (ty, is_mutable) = (array.ty.expect("kernels name their elements"), array.passed == Passed::Mutable);
            let (storage, state) = self.ir.param(&param.name.to_string(), ty, array.rank, is_mutable);
            let binding = if is_mutable { Binding::MutableReference } else { Binding::Input };
            let variable = self.declare(&param.name, Value::Array(state), binding);
            if is_mutable {
                (self.variables[variable].param, self.variables[variable].rounds) = (Some(storage), true);
                updated.push((variable, storage));
            }
        }

        let kernel = self.kernel;
        let value = self.function_body(&kernel.block)?;
        self.give(value, &signature.returns, calls::tail(kernel))?;
        for (variable, storage) in updated {
            let value = self.array_of(self.variables[variable].value.clone(), &kernel.sig.ident)?;
            self.ir.store_at_end(storage, value);
        }
        Ok(())
    }

    /// Returns `value` as the signature declares.
    fn give(&mut self, value: Value<'a>, declared: &Declared, at: At) -> Result<()> {
        if let Declared::Tuple(parts) = declared {
            let values = self.returned_tuple(value, parts.len(), at)?;
            return values.into_iter().zip(parts).try_for_each(|(value, part)| self.give(value, part, at));
        }
        let value = self.conform(value, declared, "the return type", at)?;
        let value = self.array_of(value, at)?;
        if self.ir.graph().moves(&self.ir.shape(value)) {
            let message = "only the device knows the length of this, so it cannot be returned; reduce it, or assign it \
                           to a slice of an array, as in `out[..k] = x[..k]`";
            return error(at, message);
        }
        if let Declared::Array(_) = declared {
            self.ir.return_array(value)
        } else {
            self.ir.return_number(value)
        }
        Ok(())
    }

    /// Counts one operation against the limit.
    fn spend(&mut self) -> Result<()> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS { Err(too_long(self.kernel.sig.ident.span())) } else { Ok(()) }
    }

    /// Makes the checks that had to wait for every type.
    fn finish(self) -> Result<(Program, HostCode)> {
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
        host.inputs = self.inputs.iter().map(|&id| graph[id].ty).collect();
        let negated = graph.ids().filter(|&id| graph[id].op.as_apply(Prim::Neg).is_some());
        host.negated = negated.filter_map(|id| graph[id].ty.as_unnamed(&program.generics)).collect();
        Ok((program, host))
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
