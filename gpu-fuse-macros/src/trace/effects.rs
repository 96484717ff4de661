//! What a piece of syntax may assign, which control flow must know before tracing it.

use super::Tracer;
use super::expr::{as_name, operator, unwrap};
use super::inline::{mutable_argument, takes_mutable};
use super::scope::{Value, is_same_name};
use proc_macro2::Ident;
use std::collections::BTreeSet;
use syn::visit::{self, Visit};
use syn::{Expr, ExprIf, FnArg};

/// It may overstate, never understate.
#[derive(Clone, Default)]
pub struct Effects {
    /// Variables declared outside the syntax.
    pub assigned: BTreeSet<usize>,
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
                self.effects.assigned.extend(found.filter(|(_, binding)| binding.is_assignable()).map(|found| found.0));
            }
        }
    }

    /// A closure that is named may be called, here or by whatever it is passed to.
    fn mention(&mut self, name: &Ident) {
        let Some(value) = self.tracer.lookup(name) else { return };
        let mut values = vec![value];
        while let Some(value) = values.pop() {
            match value {
                Value::Tuple(parts) | Value::List(parts) => values.extend(parts),
                Value::Closure(closure) => {
                    self.effects.assigned.extend(&closure.effects.assigned);
                    self.effects.is_imperative |= closure.effects.is_imperative;
                }
                Value::Array(_) | Value::Host(_) => {}
            }
        }
    }

    fn call<'e>(&mut self, name: &Ident, args: impl Iterator<Item = &'e Expr>) {
        self.mention(name);
        let sibling = self.tracer.sibling(name);
        for (position, arg) in args.enumerate() {
            let input = sibling.and_then(|function| function.sig.inputs.iter().nth(position));
            let is_declared = matches!(input, Some(FnArg::Typed(input)) if takes_mutable(&input.ty));
            if is_declared || mutable_argument(arg).is_some() {
                self.assign(arg);
            }
        }
        // A function reaches the caller's variables only through its arguments, but it may loop.
        if let Some(function) = sibling.filter(|_| !self.seen.contains(name)) {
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
            Expr::Binary(binary) if operator(&binary.op).is_some_and(|(_, assigns)| assigns) => {
                self.assign(&binary.left)
            }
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
