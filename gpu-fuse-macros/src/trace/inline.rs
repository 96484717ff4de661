//! Calls: closures and the other functions of a `#[fuse] mod` are inlined.

use super::builtin::Builtin;
use super::effects::Effects;
use super::expr::unwrap;
use super::scope::{Binding, Scope, Value, Variable};
use super::{At, Tracer, error};
use crate::signature::{Declared, Passed, Signature, behind_reference, element, not_an_element};
use crate::types::Ty;
use proc_macro2::Ident;
use std::rc::Rc;
use syn::spanned::Spanned;
use syn::{
    AngleBracketedGenericArguments, Block, Expr, ExprClosure, FnArg, GenericArgument, GenericParam, Generics, ItemFn,
    Pat, Result, ReturnType, Stmt, Type,
};

pub struct Closure<'a> {
    syntax: &'a ExprClosure,
    scope: Scope<'a>,
    pub effects: Effects,
}

/// A parameter's pattern and, if it is written, its type.
type Input<'a> = (&'a Pat, Option<&'a Type>);

/// The place in `&mut place`.
pub fn mutable_argument(arg: &Expr) -> Option<&Expr> {
    let Expr::Reference(reference) = unwrap(arg) else { return None };
    reference.mutability.map(|_| &*reference.expr)
}

pub fn takes_mutable(ty: &Type) -> bool {
    behind_reference(ty).0 == Passed::Mutable
}

/// What an error about a function's result points at.
pub fn tail(function: &ItemFn) -> At<'_> {
    function.block.stmts.last().map_or(&function.sig.ident, |last| last)
}

impl<'a> Tracer<'a> {
    pub(super) fn sibling(&self, name: &Ident) -> Option<&'a ItemFn> {
        // A function named like a built-in means the built-in within its own body.
        let is_shadowed = || self.callers.last() == Some(&name) && Builtin::named(&name.to_string(), 1).is_some();
        self.siblings.iter().find(|function| function.sig.ident == *name).filter(|_| !is_shadowed())
    }

    /// Whether a call of `name` belongs to the language.
    pub(super) fn is_function(&self, name: &Ident, arity: usize) -> bool {
        matches!(self.lookup(name), Some(Value::Closure(_)))
            || self.sibling(name).is_some()
            || Builtin::named(&name.to_string(), arity).is_some()
    }

    pub(super) fn call(
        &mut self,
        name: &'a Ident,
        types: Option<&AngleBracketedGenericArguments>,
        args: Vec<&'a Expr>,
    ) -> Result<Value<'a>> {
        self.spend()?;
        if let Some(Value::Closure(closure)) = self.lookup(name).cloned() {
            let input = |pattern: &'a Pat| match pattern {
                Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
                _ => (pattern, None),
            };
            let ExprClosure { inputs, output, body, .. } = closure.syntax;
            let inputs = inputs.iter().map(input).collect();
            return self.inline(name, closure.scope.clone(), inputs, &args, |this| {
                this.expr(body).and_then(|value| this.returned(value, output, body))
            });
        }
        if let Some(function) = self.sibling(name) {
            return self.call_sibling(function, name, types, &args);
        }
        let builtin = Builtin::named(&name.to_string(), args.len()).expect("other calls are leaves");
        self.builtin(builtin, name, types, &args)
    }

    pub(super) fn closure(&mut self, syntax: &'a ExprClosure) -> Value<'a> {
        let mut scope = self.scope.clone();
        if syntax.capture.is_some() {
            for (name, variable, _) in scope.names.iter_mut().filter(|(.., binding)| *binding == Binding::Mutable) {
                self.variables.push(Variable::new(name, self.variables[*variable].value.clone()));
                *variable = self.variables.len() - 1;
            }
        }
        std::mem::swap(&mut self.scope, &mut scope);
        let effects = self.effects(&syntax.body);
        std::mem::swap(&mut self.scope, &mut scope);
        Value::Closure(Rc::new(Closure { syntax, scope, effects }))
    }

    fn call_sibling(
        &mut self,
        function: &'a ItemFn,
        name: &'a Ident,
        types: Option<&AngleBracketedGenericArguments>,
        args: &[&'a Expr],
    ) -> Result<Value<'a>> {
        if self.siblings.iter().filter(|other| other.sig.ident == *name).count() > 1 {
            return error(
                name,
                format!("`{name}` is defined twice, and the macro cannot evaluate `cfg`; choose with `if cfg!(..)`"),
            );
        }
        if self.callers.contains(&name) {
            return error(name, format!("`{name}` would call itself, and calls are inlined; write a loop instead"));
        }
        let generics = Signature::parse(&function.sig)?.generics.into_iter();
        let scope =
            Scope { types: generics.map(|(name, kind)| (name, self.types.fresh(kind))).collect(), ..Scope::default() };
        if let Some(types) = types {
            self.type_arguments(types, &function.sig.generics, &scope.types)?;
        }
        let inputs = function.sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(typed) => Some((&*typed.pat, Some(&*typed.ty))),
            FnArg::Receiver(_) => None,
        });
        self.inline(name, scope, inputs.collect(), args, |this| {
            this.callers.push(name);
            let value = this.function_body(&function.block);
            this.callers.pop();
            this.returned(value?, &function.sig.output, tail(function))
        })
    }

    fn type_arguments(
        &mut self,
        written: &AngleBracketedGenericArguments,
        generics: &Generics,
        elements: &[(Ident, Ty)],
    ) -> Result<()> {
        let arguments = written.args.iter().filter(|argument| !matches!(argument, GenericArgument::Lifetime(_)));
        let declared = generics.params.iter().filter(|param| !matches!(param, GenericParam::Lifetime(_)));
        if arguments.clone().count() != declared.clone().count() {
            return error(written, format!("expected {} type arguments here", declared.count()));
        }
        for (argument, declared) in arguments.zip(declared) {
            let is_declared =
                |(name, _): &&(Ident, Ty)| matches!(declared, GenericParam::Type(it) if it.ident == *name);
            let Some((name, parameter)) = elements.iter().find(is_declared) else { continue };
            let ty = match argument {
                GenericArgument::Type(Type::Infer(_)) => continue,
                GenericArgument::Type(ty) => element(ty, &self.scope.types),
                _ => None,
            };
            if !self.types.unify(ty.ok_or_else(|| not_an_element(argument.span()))?, *parameter) {
                return error(argument, format!("this does not meet the bound of `{name}`"));
            }
        }
        Ok(())
    }

    pub(super) fn function_body(&mut self, block: &'a Block) -> Result<Value<'a>> {
        if let Some(Stmt::Expr(last, _)) = block.stmts.last() {
            self.scope.tail = Some(last);
        }
        self.block(block)
    }

    fn returned(&mut self, value: Value<'a>, output: &ReturnType, at: At) -> Result<Value<'a>> {
        let ReturnType::Type(_, ty) = output else { return Ok(value) };
        self.conform(value, &Declared::parse(ty, &self.scope.types)?, "the return type", at)
    }

    /// Binds `args` to `inputs` in `scope`, and traces `body` there.
    fn inline(
        &mut self,
        name: &Ident,
        mut scope: Scope<'a>,
        inputs: Vec<Input<'a>>,
        args: &[&'a Expr],
        body: impl FnOnce(&mut Self) -> Result<Value<'a>>,
    ) -> Result<Value<'a>> {
        if inputs.len() != args.len() {
            return error(name, format!("`{name}` takes {} arguments, but has {} here", inputs.len(), args.len()));
        }
        let mut borrowed_parts = Vec::new();
        let mut borrowed: Vec<_> = match self.lookup(name) {
            Some(Value::Closure(closure)) => {
                closure.effects.assigned.iter().map(|&variable| (variable, true)).collect()
            }
            _ => Vec::new(),
        };
        for ((pattern, ty), &arg) in inputs.into_iter().zip(args) {
            let declared = ty.map_or(Ok(Declared::Other), |ty| Declared::parse(ty, &scope.types))?;
            let is_data = matches!(declared, Declared::Array(_) | Declared::Number(_));
            let place = match mutable_argument(arg) {
                Some(place) if is_data || !self.is_leaf(place) => Some(self.place(place)?),
                None if is_data && ty.is_some_and(takes_mutable) => match self.sibling(name) {
                    Some(_) => Some(self.place(arg)?),
                    // Control flow finds what it assigns from the syntax alone, where closures have no signatures.
                    None => return error(arg, "the closure updates this argument; write `&mut *` before it"),
                },
                _ => None,
            };
            if let Some(place) = &place {
                // A part is copied in and written back, which would undo what went through another name.
                if borrowed
                    .iter()
                    .any(|&(variable, is_whole)| variable == place.variable && !(is_whole && place.is_whole()))
                {
                    return error(
                        arg,
                        "this variable is borrowed mutably twice; pass it once, and index it in the function",
                    );
                }
                borrowed.push((place.variable, place.is_whole()));
            }
            let value = if let Some(place) = &place { self.read(place) } else { self.moved(arg, pattern)? };
            let value = match ty {
                Some(ty) => self.conform_to_written(value, ty, &scope.types, "the parameter", arg)?,
                None => value,
            };
            std::mem::swap(&mut self.scope, &mut scope);
            let bound = match (place, pattern) {
                (Some(place), Pat::Ident(own)) if place.is_whole() => {
                    self.scope.names.push((own.ident.clone(), place.variable, Binding::Updated));
                    Ok(())
                }
                (Some(place), Pat::Ident(own)) => {
                    let part = self.declare(&own.ident, value, Binding::Updated);
                    self.variables[part].rounds = self.variables[place.variable].rounds;
                    borrowed_parts.push((place, part, arg));
                    Ok(())
                }
                _ => self.bind(pattern, value, arg),
            };
            std::mem::swap(&mut self.scope, &mut scope);
            bound?;
        }
        scope.outer_loops = self.loops.len();
        let caller = std::mem::replace(&mut self.scope, scope);
        let value = body(self)?;
        self.scope = caller;
        for (place, variable, arg) in borrowed_parts {
            self.write(&place, self.variables[variable].value.clone(), arg)?;
        }
        Ok(value)
    }
}
