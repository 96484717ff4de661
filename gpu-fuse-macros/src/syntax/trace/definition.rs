//! Traces an exported function where it is written, with no call, to find its mistakes and its host code.
//!
//! A parameter whose type is a type parameter may be an array of any rank, or a closure that gives one. It gets a
//! *stand-in*, and the ranks of those are changed one at a time for as long as that lets the trace get further.

use super::calls::tail;
use super::imports::{REPORTED, Role, role};
use super::scope::{Binding, Value};
use super::{At, Failure, Instance, Outcome, Traced, Tracer, error, retrace};
use crate::contract::MAX_RANK;
use crate::syntax::contents::Form;
use crate::syntax::host::{FreeNames, LocalId, Usage};
use crate::syntax::signature::{
    Declared, Param, Passed, Signature, behind_reference, bounds_of, last_name, rank_params,
};
use crate::syntax::tree::{mutably_borrowed, unwrap};
use crate::syntax::{Function, Namer};
use crate::types::Kind;
use std::cell::Cell;
use syn::{Error, Expr, PathArguments, Result, ReturnType, Type, TypeParamBound};
use typed_arena::Arena;

/// What a stand-in is, or what a closure that is one gives.
#[derive(Clone, Copy, PartialEq)]
pub enum StandIn {
    Array(usize),
    HostNumber,
    Nothing,
}

pub enum Definition {
    /// With each parameter that its host code is passed, by its position.
    Traced(Box<Traced>, Vec<usize>),
    /// No stand-ins suit it, though a call's arguments may.
    Untraced,
    Broken(Error),
}

const CANDIDATES: [StandIn; MAX_RANK + 3] = {
    use StandIn::*;
    [Array(1), Array(2), Array(3), Array(0), Array(4), Array(5), Array(6), HostNumber, Nothing]
};

pub fn trace_definition(function: Function, namer: &Namer) -> Definition {
    let (mut chosen, mut furthest) = (Vec::new(), None::<Failure>);
    let mut stand_ins = 0;
    let mut guesses = vec![Vec::new()];
    loop {
        let mut has_improved = false;
        for given in std::mem::take(&mut guesses) {
            let guess = Guess { given: &given, taken: Cell::new(0) };
            match attempt(function, namer, &guess) {
                Ok(definition) => return definition,
                Err(failure) if furthest.as_ref().is_none_or(|best| failure.operations > best.operations) => {
                    (stand_ins, furthest, has_improved) = (guess.taken.get(), Some(failure), true);
                    chosen = given;
                }
                Err(_) => {}
            }
        }
        let best = furthest.as_ref().expect("there has been a guess");
        if !has_improved || stand_ins == 0 {
            let is_sure = !best.is_doubtful || stand_ins == 0 || best.error.to_string() == REPORTED;
            return if is_sure { Definition::Broken(best.error.clone()) } else { Definition::Untraced };
        }
        chosen.resize(stand_ins, CANDIDATES[0]);
        for candidate in CANDIDATES {
            guesses.push(vec![candidate; chosen.len()]);
            guesses.extend(
                (0..chosen.len()).map(|position| [&chosen[..position], &[candidate], &chosen[position + 1..]].concat()),
            );
        }
    }
}

/// The stand-ins that a trace takes, in order. Those past the end are vectors.
struct Guess<'g> {
    given: &'g [StandIn],
    taken: Cell<usize>,
}

impl Guess<'_> {
    fn next(&self) -> StandIn {
        self.given.get(self.taken.replace(self.taken.get() + 1)).copied().unwrap_or(CANDIDATES[0])
    }
}

fn attempt(function: Function, namer: &Namer, guess: &Guess) -> Outcome<Definition> {
    let rank = |name| (name, if let StandIn::Array(rank) = guess.next() { rank } else { 1 });
    let instance =
        Instance { ranks: rank_params(&function.item.sig).into_iter().map(rank).collect(), has_debug_assertions: true };
    let (first, mut passed, arena) = (guess.taken.get(), Vec::new(), Arena::new());
    let signature = Signature::parse(function, &instance.ranks)?;
    let traced = retrace(function, namer, &instance, &arena, |tracer| {
        guess.taken.set(first);
        let locals = tracer.definition(function, &signature, guess)?;
        let is_passed =
            |&(_, local, role): &(usize, LocalId, Role)| role == Role::Host || tracer.locals[local].is_named;
        passed = locals.into_iter().filter(is_passed).map(|(position, ..)| position).collect();
        Ok(())
    })?;
    Ok(Definition::Traced(Box::new(traced), passed))
}

impl<'a> Tracer<'a> {
    /// Returns the position, the local and the role of each parameter that host code may be passed.
    fn definition(
        &mut self,
        function: Function<'a>,
        signature: &Signature<'a>,
        guess: &Guess,
    ) -> Result<Vec<(usize, LocalId, Role)>> {
        self.is_definition = true;
        self.declare_generics(signature);
        let mut locals = Vec::new();
        for (position, param) in signature.params.iter().enumerate() {
            let ty = param.written.expect("a method's `self` has its type written");
            let is_mutable = behind_reference(ty).0 == Passed::Mutable;
            let binding = if is_mutable { Binding::MutableReference } else { Binding::local(param.mutable) };
            match (role(function, ty), &param.declared) {
                (role @ Role::Holder, Declared::Holder(contents)) => {
                    let (local, value) = self.holder(param, contents, is_mutable);
                    locals.push((position, local, role));
                    self.declare(&param.name, value, binding);
                }
                (role @ (Role::Host | Role::Holder), _) => {
                    let local =
                        self.host_param(&Param { name: param.name.clone(), declared: Declared::Other, ..*param });
                    locals.push((position, local, role));
                    self.declare(&param.name, Value::Host(local), Binding::local(param.mutable));
                }
                (_, Declared::Holder(contents)) => {
                    let Value::Random(generator) = self.holder(param, contents, true).1 else {
                        unreachable!("it has no array")
                    };
                    self.declare(&param.name, Value::Random(generator.without_local()), binding);
                }
                (Role::Generic, _) if is_called(function, param) => {
                    let gives = if gives_nothing(function, ty) { StandIn::Nothing } else { guess.next() };
                    self.declare(&param.name, Value::StandIn(gives), Binding::Immutable);
                }
                _ => {
                    let value = self.of_type(ty, guess)?;
                    self.declare(&param.name, value, binding);
                }
            }
        }
        let value = self.inlined_body(function)?;
        self.leaving(value, tail(function.item)).map(|_| locals)
    }

    /// Any value of the type `ty`.
    fn of_type(&mut self, ty: &'a Type, guess: &Guess) -> Result<Value<'a>> {
        Ok(match (behind_reference(ty).1, Declared::parse(ty, &self.scope.types)?, self.scope.types.form(ty)) {
            (Type::Tuple(tuple), ..) => {
                Value::Tuple(tuple.elems.iter().map(|part| self.of_type(part, guess)).collect::<Result<_>>()?)
            }
            (Type::Array(array), _, Form::Vector(_, Some(length))) => {
                Value::List((0..length).map(|_| self.of_type(&array.elem, guess)).collect::<Result<_>>()?)
            }
            (_, Declared::Number(ty) | Declared::HostOrNumber(ty), _) if ty.is_complex() => {
                let parts = [(); 2].map(|()| self.new_input(ty.real()).1);
                Value::Array(self.ir.apply(crate::ops::Prim::Complex, &parts))
            }
            (_, Declared::Number(ty) | Declared::HostOrNumber(ty), _) => Value::Array(self.new_input(ty).1),
            (_, Declared::Array(array), _) => {
                let Some(rank) = self.scope.types.rank(array.rank) else {
                    return error(
                        ty,
                        "write the rank as a number, or as a parameter `const R: usize` of this function",
                    );
                };
                let element = array.ty.unwrap_or_else(|| self.ir.types.fresh(Kind::STORABLE));
                Value::Array(self.ir.param("a parameter", element, rank, false).1)
            }
            _ => self.stand_in(guess.next()),
        })
    }

    fn stand_in(&mut self, stand_in: StandIn) -> Value<'a> {
        let ty = self.ir.types.fresh(if stand_in == StandIn::HostNumber { Kind::ANY } else { Kind::STORABLE });
        match stand_in {
            StandIn::Array(rank) => Value::Array(self.ir.param("a parameter", ty, rank, false).1),
            StandIn::HostNumber => {
                let number = self.new_input(ty).1;
                self.stand_in_numbers.insert(number);
                Value::Array(number)
            }
            StandIn::Nothing => Value::NOTHING,
        }
    }

    /// Calls a closure that an importer will pass.
    pub(super) fn call_stand_in(&mut self, gives: StandIn, args: &[&'a Expr], at: At) -> Result<Value<'a>> {
        for &arg in args {
            let value = self.expr(mutably_borrowed(arg).unwrap_or(unwrap(arg)))?;
            self.leaving(value, at)?;
        }
        Ok(self.stand_in(gives))
    }
}

/// Whether `param` is a closure: its bounds say so, or the body calls it.
fn is_called(function: Function, param: &Param) -> bool {
    let body = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block: (*function.item.block).clone() });
    let mut is_called = param.written.is_some_and(|ty| closure_bound(function, ty).is_some());
    FreeNames::each(&body, |mention| is_called |= mention.usage == Usage::Callee && *mention.name == param.name);
    is_called
}

fn gives_nothing(function: Function, ty: &Type) -> bool {
    closure_bound(function, ty).is_some_and(|output| matches!(output, ReturnType::Default))
}

/// What the bound `Fn(..)` of `ty` returns.
fn closure_bound<'t>(function: Function<'t>, ty: &'t Type) -> Option<&'t ReturnType> {
    let generics = &function.item.sig.generics;
    let bounds = match behind_reference(ty).1 {
        Type::ImplTrait(written) => written.bounds.iter().collect(),
        other => bounds_of(
            generics.type_params().find(|it| last_name(other).is_some_and(|last| last.ident == it.ident))?,
            generics,
        ),
    };
    bounds.into_iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else { return None };
        if let PathArguments::Parenthesized(call) = &bound.path.segments.last()?.arguments {
            Some(&call.output)
        } else {
            None
        }
    })
}
