//! Syntax to graph: evaluates a body symbolically. Every error that users can cause arises here.
//!
//! `dot(a, b) * c` becomes `Apply(Mul)[Reduce(Sum)[Apply(Mul)[a, b]], c]`, and a check that `a` and `b` are as long.

mod assign;
mod build;
mod builtin;
mod control;
mod effects;
mod expr;
mod fault;
mod index;
mod inline;
mod leaf;
mod rearrange;
mod scope;
mod survey;

pub use leaf::{Leaf, Named};

use crate::graph::{Graph, Id, Literal, Op};
use crate::limits::{MAX_OPERATIONS, too_long};
use crate::program::{Check, Commit, Program, Region, Role, Step, Storage};
use crate::signature::{Declared, Passed, Signature};
use crate::types::{Generic, Inference, Ty};
use expr::{is_unsigned, negated_unsigned};
use proc_macro2::{Ident, Span};
use quote::ToTokens;
use scope::{Binding, Scope, Value, Variable};
use std::collections::HashMap;
use syn::{Error, ItemFn, Result};

/// The tokens that an error points at.
type At<'a> = &'a dyn ToTokens;

fn error<T>(at: At, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(at, message))
}

/// `siblings` are the functions that `function` may call.
pub fn trace<'a>(function: &'a ItemFn, signature: &Signature, siblings: &'a [ItemFn]) -> Result<(Program, Vec<Leaf>)> {
    let mut tracer = Tracer::new(siblings, false);
    tracer.function(function, signature)?;
    // Control flow carries the status of faults only if there are any, which is known only now.
    if tracer.can_fault && tracer.regions.len() > 1 {
        tracer = Tracer::new(siblings, true);
        tracer.function(function, signature)?;
    }
    tracer.finish(function, signature)
}

struct Tracer<'a> {
    graph: Graph,
    types: Inference,
    storages: Vec<Storage>,
    checks: Vec<Check>,
    equal: Vec<(Id, Id)>,
    leaves: Vec<Leaf>,
    /// Written literals, to be checked against their types.
    literals: Vec<(Id, Span)>,
    /// Written negations, likewise.
    negations: Vec<(Id, Span)>,

    variables: Vec<Variable<'a>>,
    scope: Scope<'a>,
    siblings: &'a [ItemFn],
    /// The functions being inlined, outermost first.
    callers: Vec<&'a Ident>,
    nesting: usize,
    operations: usize,

    regions: Vec<Region>,
    region: usize,
    /// The steps of the innermost body so far.
    steps: Vec<Step>,
    loops: Vec<control::Loop>,
    reachable: bool,
    /// How many branches and loops the current expression is in.
    branches: usize,

    /// How many of those are sides of a choice, both of which are computed.
    choices: usize,
    /// The faults that a value in such a side causes if it is chosen.
    poison: HashMap<Id, Id>,
    /// The poison of bounds, extents and shifts, on its way to the array that they describe.
    loose_poison: Vec<Id>,
    can_fault: bool,
}

impl<'a> Tracer<'a> {
    fn new(siblings: &'a [ItemFn], can_fault: bool) -> Self {
        let mut graph = Graph::new();
        let status = Variable::new("status", Value::Array(graph.integer(0, Ty::U8)));
        Tracer {
            graph,
            types: Inference::default(),
            storages: Vec::new(),
            checks: Vec::new(),
            equal: Vec::new(),
            leaves: Vec::new(),
            literals: Vec::new(),
            negations: Vec::new(),
            variables: vec![status],
            scope: Scope::default(),
            siblings,
            callers: Vec::new(),
            nesting: 0,
            operations: 0,
            regions: vec![Region::default()],
            region: 0,
            steps: vec![Step::Region(0)],
            loops: Vec::new(),
            reachable: true,
            branches: 0,
            choices: 0,
            poison: HashMap::new(),
            loose_poison: Vec::new(),
            can_fault,
        }
    }

    fn function(&mut self, function: &'a ItemFn, signature: &Signature) -> Result<()> {
        for (index, (name, kind)) in signature.generics.iter().enumerate() {
            self.types.generics.push(Generic { name: Some(name.to_string()), kind: *kind });
            self.scope.types.push((name.clone(), Ty::Generic(index)));
        }
        let mut updated = Vec::new();
        for param in &signature.params {
            let (value, binding) = match param.declared {
                Declared::Array(array) => {
                    let state = self.array_param(array.ty.expect("kernels name their elements"), array.rank);
                    let binding = if array.passed == Passed::Mutable { Binding::Updated } else { Binding::Input };
                    (Value::Array(state), binding)
                }
                Declared::Number(ty) => (self.host_param(&param.name, Some(ty)), Binding::local(param.mutable)),
                _ => (self.host_param(&param.name, None), Binding::local(param.mutable)),
            };
            let variable = self.declare(&param.name, value, binding);
            if binding == Binding::Updated {
                self.variables[variable].param = Some(self.storages.len() - 1);
                self.variables[variable].rounds = true;
                updated.push((variable, self.storages.len() - 1));
            }
        }

        self.callers.push(&function.sig.ident);
        let value = self.function_body(&function.block)?;
        let mut operands = signature.arrays().count();
        self.give(value, &signature.returns, inline::tail(function), &mut operands)?;
        for (variable, storage) in updated {
            let value = self.array_of(self.variables[variable].value.clone(), &function.sig.ident)?;
            self.finally(storage, value);
        }
        if self.can_fault {
            let storage = self.storage(Ty::U8, Vec::new(), Role::Status);
            self.finally(storage, self.status());
        }
        Ok(())
    }

    fn array_param(&mut self, ty: Ty, rank: usize) -> Id {
        let param = self.storages.len();
        let shape =
            (0..rank).map(|axis| self.graph.scalar(Op::Extent { param, axis }, Vec::new(), Ty::Usize)).collect();
        self.storage(ty, shape, Role::Operand(param));
        self.fresh_state(param)
    }

    fn storage(&mut self, ty: Ty, shape: Vec<Id>, role: Role) -> usize {
        self.storages.push(Storage { ty, shape, role });
        self.storages.len() - 1
    }

    /// Stores `value` when the function ends.
    fn finally(&mut self, storage: usize, value: Id) {
        self.regions[self.region].commits.push(Commit { storage, value, join: None });
    }

    /// Returns `value` as the signature declares. `operands` counts the arrays that the call has so far.
    fn give(&mut self, value: Value<'a>, declared: &Declared, at: At, operands: &mut usize) -> Result<()> {
        let role = match declared {
            Declared::Tuple(parts) => {
                let values = self.returned_tuple(value, parts.len(), at)?;
                return values
                    .into_iter()
                    .zip(parts)
                    .try_for_each(|(value, part)| self.give(value, part, at, operands));
            }
            Declared::Array(_) => Role::Operand(std::mem::replace(operands, *operands + 1)),
            _ => Role::Result(self.storages.iter().filter(|storage| matches!(storage.role, Role::Result(_))).count()),
        };
        let value = self.conform(value, declared, "the return type", at)?;
        let value = self.array_of(value, at)?;
        let storage = self.storage(self.graph[value].ty, self.shape(value), role);
        self.finally(storage, value);
        Ok(())
    }

    /// Counts one operation against the limit.
    fn spend(&mut self) -> Result<()> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS { Err(too_long(self.callers[0].span())) } else { Ok(()) }
    }

    fn finish(mut self, function: &ItemFn, signature: &Signature) -> Result<(Program, Vec<Leaf>)> {
        for id in self.graph.ids() {
            let ty = self.types.settle(self.graph[id].ty);
            self.graph.set_type(id, ty);
        }
        for storage in &mut self.storages {
            storage.ty = self.types.settle(storage.ty);
        }
        self.check_leaves()?;
        if let Some(&(_, span)) = self.negations.iter().find(|(id, _)| is_unsigned(self.graph[*id].ty)) {
            return Err(negated_unsigned(span));
        }
        for (id, span) in self.literals {
            let ty = self.graph[id].ty;
            let fits = match &self.graph[id].op {
                Op::Literal(Literal::Int(value)) => ty.holds(*value),
                Op::Literal(Literal::Float(digits)) if ty.computed() == Ty::F32 => {
                    digits.parse().is_ok_and(f32::is_finite)
                }
                Op::Literal(Literal::Float(digits)) => digits.parse().is_ok_and(f64::is_finite),
                _ => unreachable!("only literals are listed"),
            };
            if !fits {
                return Err(Error::new(
                    span,
                    format!("this does not fit {}; use a type that holds it", self.types.describe(ty)),
                ));
            }
        }
        let program = Program {
            name: syn::ext::IdentExt::unraw(&function.sig.ident).to_string(),
            graph: self.graph,
            generics: self.types.generics,
            params: signature.arrays().map(|(name, _)| name.to_string()).collect(),
            storages: self.storages,
            regions: self.regions,
            body: self.steps,
            checks: self.checks,
            equal: self.equal,
        };
        Ok((program, self.leaves))
    }
}
