//! How arguments reach the parameters of a closure or a function that is inlined.

use super::assign::Place;
use super::calls::Closure;
use super::scope::{Binding, Name, Scope, Value};
use super::{Tracer, error};
use crate::syntax::contents::Form;
use crate::syntax::host::{LocalId, runtime_name};
use crate::syntax::signature::{Declared, Passed, behind_reference};
use crate::syntax::tree::mutably_borrowed;
use proc_macro2::Ident;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Pat, Result, Type};

/// A parameter's pattern and, if it is written, its type.
pub type Input<'a> = (&'a Pat, Option<&'a Type>);

/// An argument that has been evaluated, with its parameter.
pub struct Argument<'a> {
    pub pattern: &'a Pat,
    pub ty: Option<&'a Type>,
    pub value: Value<'a>,
    pub written: &'a Expr,
    /// Its value has been made for its parameter, and needs no conversion.
    pub is_bound_as_is: bool,
    /// The arrays or numbers that it lends, if it is a `&mut` of some.
    place: Option<Place>,
}

impl<'a> Tracer<'a> {
    /// Evaluates the arguments of a call of `name`, whose parameters are `inputs` in `callee`.
    pub(super) fn arguments(
        &mut self,
        name: &Ident,
        callee: &mut Scope<'a>,
        inputs: Vec<Input<'a>>,
        args: &[&'a Expr],
        closure: Option<&Closure<'a>>,
    ) -> Result<Vec<Argument<'a>>> {
        if inputs.len() != args.len() {
            return error(name, format!("`{name}` takes {} arguments, but has {} here", inputs.len(), args.len()));
        }
        // The variables that the call may change, and for each whether it has all of it.
        let mut lent: Vec<_> =
            closure.iter().flat_map(|it| &it.effects.assigned).map(|&variable| (variable, true)).collect();
        let mut arguments = Vec::new();
        for ((pattern, ty), &written) in inputs.into_iter().zip(args) {
            let declared = ty.map_or(Ok(Declared::Other), |ty| Declared::parse(ty, &callee.types))?;
            let is_data = matches!(declared, Declared::Array(_) | Declared::Number(_));
            let passed = ty.map_or(Passed::ByValue, |ty| behind_reference(ty).0);
            let wants_change = passed == Passed::Mutable || mutably_borrowed(written).is_some();
            let is_lent = wants_change && self.is_aliased(written) && !self.is_host_like(written);
            if let (Declared::Holder(contents), Passed::Mutable) = (&declared, passed) {
                self.can_lend(contents, written)?;
            }
            let place = match mutably_borrowed(written) {
                _ if is_lent => None,
                Some(place) if is_data || !self.is_host_expr(place) => Some(self.place(place)?),
                // Control flow finds what it assigns from the syntax alone, where closures have no signatures.
                None if is_data && passed == Passed::Mutable && closure.is_some() => {
                    return error(written, "the closure updates this argument; write `&mut *` before it");
                }
                None if is_data && passed == Passed::Mutable => Some(self.place(written)?),
                _ => None,
            };
            let value = match &place {
                Some(place) => {
                    // A part is copied in and written back, which would undo what went through another name.
                    if lent
                        .iter()
                        .any(|&(variable, is_whole)| variable == place.variable && !(is_whole && place.is_whole()))
                    {
                        return error(
                            written,
                            "this variable is borrowed mutably twice; pass it once, and index it in the function",
                        );
                    }
                    lent.push((place.variable, place.is_whole()));
                    self.read(place)
                }
                None if is_lent => self.lent(written)?,
                None if is_data || passed != Passed::ByValue => self.borrowed(written)?.0,
                None => self.taken_by(pattern, written)?,
            };
            let value = match ty {
                Some(ty) => {
                    let now = self.current(value.clone());
                    let now = self.within(callee, |this| this.conform_to_written(now, ty, "the parameter", written))?;
                    if is_lent { value } else { now }
                }
                None => value,
            };
            arguments.push(Argument { pattern, ty, value, written, is_bound_as_is: false, place });
        }
        Ok(arguments)
    }

    /// Binds `arguments` in `scope`, and traces `body` there.
    pub(super) fn inline(
        &mut self,
        mut scope: Scope<'a>,
        arguments: Vec<Argument<'a>>,
        body: impl FnOnce(&mut Self) -> Result<Value<'a>>,
    ) -> Result<Value<'a>> {
        scope.outer_loops = self.loops.len();
        let mut lent_parts = Vec::new();
        let call = |this: &mut Self| {
            for Argument { pattern, ty, mut value, written, is_bound_as_is, place } in arguments {
                if is_bound_as_is {
                    this.bind_as_is(pattern, value);
                    continue;
                }
                if ty.is_none_or(|ty| behind_reference(ty).0 == Passed::ByValue) {
                    value = this.moved(value, |_| true, written);
                }
                match (place, pattern, value, ty) {
                    (Some(place), Pat::Ident(own), ..) if place.is_whole() => {
                        let (ident, binding) = (own.ident.clone(), Binding::MutableReference);
                        this.scope.names.push(Name { ident, variable: place.variable, binding });
                    }
                    (Some(place), Pat::Ident(own), value, _) => {
                        let part = this.declare(&own.ident, value, Binding::MutableReference);
                        this.variables[part].rounds = this.variables[place.variable].rounds;
                        lent_parts.push((place, part, written));
                    }
                    (_, Pat::Ident(own), Value::Host(local), Some(ty))
                        if own.by_ref.is_none() && own.subpat.is_none() =>
                    {
                        let (bounded, value) = (this.bounded(local, own, ty), Value::Host(this.coerce(local, ty)));
                        let variable = this.declare(&own.ident, value, Binding::local(own.mutability.is_some()));
                        this.variables[variable].bounded = bounded;
                    }
                    (_, _, value, _) => this.bind(pattern, value, written)?,
                }
            }
            body(this)
        };
        let value = self.dropping_locals(|this| this.within(&mut scope, call))?;
        for (place, variable, written) in lent_parts {
            self.write(&place, self.variables[variable].value.clone(), written)?;
        }
        Ok(value)
    }

    /// The local, as a parameter or a result of type `ty` has it. The type may decide what the expression means: which
    /// type a literal has, or which of two types that dereference to each other a method is looked for in.
    ///
    /// The language never needs a `&` on an argument, so a host value is accepted with one or without.
    pub(super) fn coerce(&mut self, local: LocalId, ty: &Type) -> LocalId {
        if self.locals[local].form == Form::Real {
            self.locals[local].form = self.scope.types.form(ty);
        }
        let Some(resolved) = self.nameable_type(ty) else { return local };
        let (known, (wanted, target)) = (&self.locals[local], behind_reference(ty));
        let (given, borrows) = (known.passed(), known.borrows);
        let borrow = match (wanted, given, target) {
            // A variable has its type already, and stays where it is.
            (Passed::ByValue, Passed::ByValue, _) if known.variable.is_none() => None,
            (Passed::Shared, Passed::Shared | Passed::Mutable, Type::Path(_) | Type::TraitObject(_)) => None,
            (Passed::Shared, Passed::ByValue, Type::Path(_)) if known.variable.is_some() => Some(quote!(&)),
            (Passed::Mutable, Passed::Mutable, Type::Path(_) | Type::TraitObject(_)) => None,
            _ => return local,
        };
        let coerced = self.derived(local, Some(resolved), |name| quote!(#borrow #name));
        self.locals[coerced].borrows = borrows;
        self.locals[coerced].lenders.extend(borrow.map(|_| local));
        coerced
    }

    /// `receiver.name(..)` is about to inline the module's function. Rust would call the receiver's own method, so
    /// rustc is made to refuse the program if there is one.
    pub(super) fn refuse_own_method(&mut self, name: &Ident, receiver: &Argument<'a>, callee: &Scope<'a>) {
        let is_data =
            |ty| !matches!(Declared::parse(ty, &callee.types), Ok(Declared::Other | Declared::HostOrNumber(_)));
        let (Value::Host(local), false) = (&receiver.value, receiver.ty.is_none_or(is_data)) else { return };
        let (runtime, fallback) = (runtime_name(self.namer), self.namer.ident("__Fallback"));
        let local = self.local_name(*local, name.span());
        let call = quote_spanned!(name.span()=> #runtime::has_no_such_method(#local.#name()));
        let check = quote!({
            trait #fallback { fn #name(&self) -> #runtime::NoMethod { #runtime::NoMethod } }
            impl<#runtime: ?::core::marker::Sized> #fallback for #runtime {}
            #call;
        });
        self.new_local(check.into_token_stream(), None, Vec::new(), [name.span(); 2]);
    }
}
