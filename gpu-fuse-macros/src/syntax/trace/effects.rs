//! What a piece of syntax may assign. A loop or a branch must know that before it is traced, to give those variables
//! storages.

use super::Tracer;
use super::scope::{Value, VariableId};
use crate::syntax::names::is_same_name;
use crate::syntax::signature::{Passed, behind_reference};
use crate::syntax::tree::{as_name, compound_assignment, mutably_borrowed, unwrap};
use proc_macro2::Ident;
use std::collections::BTreeSet;
use syn::visit::{self, Visit};
use syn::{Expr, ExprIf, FnArg};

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
    seen: Vec<Ident>,
}

impl<'a> Tracer<'a> {
    fn scan(&self, visit: impl FnOnce(&mut Scan)) -> Effects {
        let mut scan = Scan { tracer: self, effects: Effects::default(), own: Vec::new(), seen: Vec::new() };
        visit(&mut scan);
        scan.effects
    }

    pub(super) fn effects(&self, expr: &Expr) -> Effects {
        self.scan(|scan| scan.visit_expr(expr))
    }

    pub(super) fn effects_of_sides(&self, choice: &ExprIf) -> Effects {
        self.scan(|scan| {
            scan.visit_block(&choice.then_branch);
            choice.else_branch.iter().for_each(|(_, otherwise)| scan.visit_expr(otherwise));
        })
    }
}

impl Scan<'_, '_> {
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
                self.effects
                    .assigned
                    .extend(found.filter(|name| name.binding.is_assignable()).map(|name| name.variable));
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

    fn call<'e>(&mut self, name: &Ident, args: impl Iterator<Item = &'e Expr>) {
        self.mention(name);
        let callee = self.tracer.module_function(name);
        for (position, arg) in args.enumerate() {
            let input = callee.and_then(|function| function.sig.inputs.iter().nth(position));
            let is_declared =
                matches!(input, Some(FnArg::Typed(input)) if behind_reference(&input.ty).0 == Passed::Mutable);
            if is_declared || mutably_borrowed(arg).is_some() {
                self.assign(arg);
            }
        }
        // A function reaches the caller's variables only through its arguments, but it may loop.
        if let Some(function) = callee.filter(|_| !self.seen.contains(name)) {
            self.seen.push(name.clone());
            let assigned = self.effects.assigned.clone();
            self.visit_block(&function.block);
            self.effects.assigned = assigned;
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
            Expr::Call(call) => as_name(&call.func).into_iter().for_each(|name| self.call(name, call.args.iter())),
            Expr::MethodCall(call) => self.call(&call.method, [&*call.receiver].into_iter().chain(&call.args)),
            Expr::Path(_) => as_name(expr).into_iter().for_each(|name| self.mention(name)),
            _ => {}
        }
        visit::visit_expr(self, expr);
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
