//! What a piece of syntax may assign. A loop or a branch must know that before it is traced, to give those variables
//! storages.

use super::Tracer;
use super::branches::{Arm, Body};
use super::scope::{Value, VariableId};
use crate::syntax::names::is_same_name;
use crate::syntax::signature::{Passed, behind_reference};
use crate::syntax::tree::{as_name, as_path, compound_assignment, mutably_borrowed, unwrap};
use crate::syntax::{Function, Module};
use proc_macro2::Ident;
use std::collections::BTreeSet;
use syn::visit::{self, Visit};
use syn::{Expr, FnArg, ItemFn};

/// It may overstate, never understate.
#[derive(Clone, Default)]
pub struct Effects {
    /// Variables declared outside the syntax.
    pub assigned: BTreeSet<VariableId>,
    /// It assigns, loops or jumps.
    pub is_imperative: bool,
}

struct Scan<'t, 'a> {
    tracer: &'t Tracer<'a>,
    effects: Effects,
    /// Names that the syntax itself has declared so far.
    own: Vec<Ident>,
    /// The functions whose bodies have been scanned.
    seen: Vec<&'a ItemFn>,
    /// The module of the code that is being scanned.
    module: &'a Module,
}

impl<'a> Tracer<'a> {
    fn scan(&self, visit: impl FnOnce(&mut Scan<'_, 'a>)) -> Effects {
        let mut scan = Scan {
            tracer: self,
            effects: Effects::default(),
            own: Vec::new(),
            seen: Vec::new(),
            module: self.scope.types.module,
        };
        visit(&mut scan);
        scan.effects
    }

    pub(super) fn effects(&self, expr: &Expr) -> Effects {
        self.scan(|scan| scan.visit_expr(expr))
    }

    pub(super) fn effects_of_arms(&self, arms: &[Arm]) -> Effects {
        self.scan(|scan| {
            for arm in arms {
                match arm.body {
                    Body::Block(block) => scan.visit_block(block),
                    Body::Expr(expr) => scan.visit_expr(expr),
                    Body::Nothing => {}
                }
            }
        })
    }
}

impl<'a> Scan<'_, 'a> {
    fn assign(&mut self, target: &Expr) {
        self.effects.is_imperative = true;
        match unwrap(target) {
            Expr::Tuple(tuple) => tuple.elems.iter().for_each(|target| self.assign(target)),
            Expr::Unary(syn::ExprUnary { expr, .. })
            | Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::Index(syn::ExprIndex { expr, .. })
            | Expr::Field(syn::ExprField { base: expr, .. }) => self.assign(expr),
            _ => {
                let outer = as_name(target).filter(|name| !self.own.iter().any(|own| is_same_name(own, name)));
                let found = outer.and_then(|name| self.tracer.scope.find(name));
                // What is assigned through an alias is found as it is traced.
                let variables = found.filter(|name| name.binding.is_assignable()).map(|name| name.variable);
                self.effects.assigned.extend(variables.filter(|&id| !self.tracer.variables[id].value.is_indirect()));
            }
        }
    }

    /// A closure that is named may be called, here or by whatever it is passed to.
    fn mention(&mut self, name: &Ident) {
        for part in self.tracer.lookup(name).iter().flat_map(|value| value.parts()) {
            if let Value::Closure(closure) = part {
                self.effects.assigned.extend(&closure.effects.assigned);
                self.effects.is_imperative |= closure.effects.is_imperative;
            }
        }
    }

    /// A method may be any of those that have its name.
    fn call<'e>(&mut self, path: &[Ident], args: impl Iterator<Item = &'e Expr>) {
        let name = &path[path.len() - 1];
        self.mention(name);
        let function = self.module.function_at(path).filter(|_| path.len() > 1 || !self.tracer.means_builtin(name));
        let methods = self
            .module
            .all_reachable_functions()
            .into_iter()
            .filter(|it| it.method.is_some() && it.item.sig.ident == *name);
        let callees: Vec<_> = function.into_iter().chain(methods).collect();
        for (position, arg) in args.enumerate() {
            let is_declared = |function: &Function| {
                let input = function.item.sig.inputs.iter().nth(position);
                matches!(input, Some(FnArg::Typed(input)) if behind_reference(&input.ty).0 == Passed::Mutable)
            };
            if callees.iter().any(is_declared) || mutably_borrowed(arg).is_some() {
                self.assign(arg);
            }
        }
        self.enter(callees);
    }

    fn named(&mut self, path: &[Ident]) {
        match path {
            [name] if self.tracer.lookup(name).is_some() => self.mention(name),
            [name] if self.own.contains(name) || self.tracer.means_builtin(name) => {}
            _ => self.enter(self.module.function_at(path)),
        }
    }

    /// A function reaches the caller's variables only through its arguments, but it may loop.
    fn enter(&mut self, functions: impl IntoIterator<Item = Function<'a>>) {
        for function in functions {
            if !self.seen.iter().any(|seen| std::ptr::eq(*seen, function.item)) {
                self.seen.push(function.item);
                let (assigned, module) =
                    (self.effects.assigned.clone(), std::mem::replace(&mut self.module, function.module));
                self.visit_block(&function.item.block);
                (self.effects.assigned, self.module) = (assigned, module);
            }
        }
    }
}

impl Visit<'_> for Scan<'_, '_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assign) => self.assign(&assign.left),
            Expr::Binary(binary) if compound_assignment(&binary.op).is_some() => self.assign(&binary.left),
            Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_) | Expr::Break(_) | Expr::Continue(_) => {
                self.effects.is_imperative = true;
            }
            Expr::Call(call) => as_path(&call.func).into_iter().for_each(|path| self.call(&path, call.args.iter())),
            Expr::MethodCall(call) => {
                self.call(std::slice::from_ref(&call.method), [&*call.receiver].into_iter().chain(&call.args))
            }
            // A function that is named may be called too, as by `grad`.
            Expr::Path(_) => as_path(expr).into_iter().for_each(|path| self.named(&path)),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        // An assertion or a `dbg!` must not happen on a side that is not taken.
        if let Some((_, args)) = super::macros::parse(call) {
            self.effects.is_imperative = true;
            args.iter().for_each(|arg| self.visit_expr(arg));
        }
    }

    fn visit_block(&mut self, block: &syn::Block) {
        let outer = self.own.len();
        visit::visit_block(self, block);
        self.own.truncate(outer);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        struct Names<'n>(&'n mut Vec<Ident>);
        impl Visit<'_> for Names<'_> {
            fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
                self.0.push(pattern.ident.clone());
            }
        }
        local.init.iter().for_each(|init| self.visit_expr(&init.expr));
        Names(&mut self.own).visit_pat(&local.pat);
    }
}
