//! A call whose name is both that of a host value and that of a function of the language.
//!
//! Rust would always call the variable. But the language lets a number share a function's name, as in
//! `let max = limits.max; x * max(a, b) / max`. The macro sees no types, so it goes by how the variable is used. Where
//! it passes a variable over, rustc checks that this could not have been called.

use super::Tracer;
use super::scope::{Value, Variable};
use crate::syntax::host::{FreeNames, LocalId, Usage, runtime_name};
use crate::syntax::names::{is_same_name, mentions};
use crate::syntax::signature::{behind_reference, bounds_of, last_name};
use proc_macro2::{Ident, Span};
use quote::{quote, quote_spanned};
use syn::{Block, Expr, ExprBlock, Stmt};

/// The code in which a variable is in scope.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    Statements(&'a [Stmt]),
    /// That of a closure.
    Body(&'a Expr),
}

impl Reach<'_> {
    /// Whether the variable `name` is used here in any other way than by calling it.
    fn has_other_use(self, name: &Ident) -> bool {
        let code = match self {
            Reach::Body(body) => body.clone(),
            Reach::Statements(stmts) => {
                let block = Block { brace_token: Default::default(), stmts: stmts.to_vec() };
                Expr::Block(ExprBlock { attrs: Vec::new(), label: None, block })
            }
        };
        let mut found = false;
        FreeNames::each(&code, |mention| {
            let is_call = mention.usage == Usage::Callee && mention.fields.is_empty();
            found |= mention.usage.may_be_variable() && !is_call && is_same_name(mention.name, name);
        });
        found
    }
}

impl<'a> Tracer<'a> {
    /// The variable `name` and its local, if it holds a host value that is not known to be a number.
    fn possible_function(&self, name: &Ident) -> Option<(&Variable<'a>, LocalId)> {
        let variable = &self.variables[self.scope.find_exactly(name)?.variable];
        let Value::Host(local) = variable.value else { return None };
        self.locals[local].ty.is_none().then_some((variable, local))
    }

    /// Whether `name(args)` calls the variable of that name.
    pub(super) fn calls_variable(&self, name: &Ident, args: &[&Expr]) -> bool {
        self.possible_function(name).is_some_and(|(variable, local)| {
            self.is_declared_callable(local) || !self.names_device_value(args) && !variable.reach.has_other_use(name)
        })
    }

    /// Whether the local's written type is a function or a closure.
    fn is_declared_callable(&self, local: LocalId) -> bool {
        let Some(written) = &self.locals[local].written else { return false };
        let generics = &self.kernel().sig.generics;
        let param = generics
            .type_params()
            .find(|param| last_name(behind_reference(written).1).is_some_and(|it| it.ident == param.ident));
        let bounds = param.map(|param| bounds_of(param, generics)).unwrap_or_default();
        let tokens = quote!(#written #(#bounds)*);
        ["fn", "Fn", "FnMut", "FnOnce"]
            .iter()
            .any(|word| mentions(tokens.clone(), &Ident::new(word, Span::call_site())))
    }

    /// A call of `name` with `arity` arguments is about to pass over the variable of that name, if there is one.
    pub(super) fn refuse_callable_variable(&mut self, name: &Ident, arity: usize) {
        let Some((_, local)) = self.possible_function(name) else { return };
        let (runtime, local) = (runtime_name(self.namer), self.local_name(local, name.span()));
        let [callable, other, method, function, result] =
            ["__Callable", "__Other", "__gpu_fuse_is_callable", "__F", "__R"].map(|wish| self.namer.ident(wish));
        let args: Vec<_> = (0..arity).map(|position| self.namer.ident(format!("__A{position}"))).collect();
        let call = quote_spanned!(name.span()=> #runtime::is_not_callable((&#local,).#method()));
        // A method that takes `self` wins over one that takes `&self`, where its bounds hold.
        let check = quote!({
            trait #callable<#(#args),*>: ::core::marker::Sized { fn #method(self) {} }
            impl<#function: ::core::ops::FnOnce(#(#args),*) -> #result, #result, #(#args),*>
                #callable<#(#args),*> for (&#function,) {}
            trait #other { fn #method(&self) -> #runtime::NotCallable { #runtime::NotCallable } }
            impl<#function> #other for (#function,) {}
            #call;
        });
        self.new_local(check, None, Vec::new(), [name.span(); 2]);
    }
}
