//! Which expressions are host expressions, and which of those can be run before the launch.

use super::calls::Style;
use super::locals::ends;
use super::resolve::Resolver;
use super::scope::Value;
use super::{Tracer, error};
use crate::syntax::builtins::{Builtin, Claim, suggestion};
use crate::syntax::host::{Effect, LocalId, Survey};
use crate::syntax::signature::Passed;
use crate::syntax::tree::{as_field_path, as_name, unwrap};
use proc_macro2::Ident;
use syn::{Error, Expr, Result, UnOp, parse_quote};

impl<'a> Tracer<'a> {
    /// Whether `expr` is ordinary Rust, or a variable that holds the value of some.
    pub(super) fn is_host_expr(&self, expr: &Expr) -> bool {
        if let Some((name, fields)) = as_field_path(expr) {
            return self.lookup(name).is_none_or(|value| matches!(value.follow(&fields).0, Value::Host(_)));
        }
        match unwrap(expr) {
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Index(syn::ExprIndex { expr: inner, .. })
            | Expr::Reference(syn::ExprReference { expr: inner, .. })
            | Expr::Try(syn::ExprTry { expr: inner, .. })
            | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: inner, .. }) => self.is_host_expr(inner),
            Expr::Call(call) => {
                let args: Vec<_> = call.args.iter().collect();
                self.source(&call.func).is_none()
                    && as_name(&call.func).is_none_or(|name| self.callee(name, &args, Style::Function).is_none())
            }
            Expr::MethodCall(call) => {
                let args: Vec<_> = [&*call.receiver].into_iter().chain(&call.args).collect();
                self.callee(&call.method, &args, Style::Method).is_none()
            }
            Expr::Path(_) | Expr::Macro(_) => true,
            _ => false,
        }
    }

    /// Adds `expr` to the host code, and returns the local that has its value.
    pub(super) fn host_expr(&mut self, expr: &Expr) -> Result<LocalId> {
        self.spend()?;
        let survey = Survey::of(expr);
        let mut resolver = Resolver::new(self);
        let code = resolver.resolve(expr, survey.has_macro)?;
        let resolved = resolver.finish(code);
        if let Some(variable) = &resolved.on_device {
            return Err(self.on_device(variable, &survey));
        }
        if let Some(effect) = survey.effect.filter(|_| !self.ir.always_runs_once()) {
            let what = if effect == Effect::Call { "call" } else { "indexing" };
            return error(
                expr,
                format!("this {what} would run once, before the launch; bind it with `let` before the branch or loop"),
            );
        }
        if let Some(error) = resolved.misuse {
            return Err(error);
        }
        let local = self.new_local(resolved.code, None, resolved.exports, ends(expr));
        self.locals[local].may_drop = survey.effect == Some(Effect::Call);
        let indirect = resolved.locals.iter().flat_map(|&named| &self.locals[named].lenders);
        let direct = resolved.locals.iter().filter(|_| survey.may_borrow);
        self.locals[local].lenders = indirect.chain(direct).copied().collect();
        if let Expr::Reference(reference) = unwrap(expr) {
            let (mutability, inner) =
                (reference.mutability, as_name(&reference.expr).and_then(|name| self.lookup(name)));
            let written =
                if let Some(&Value::Host(inner)) = inner { self.locals[inner].written.as_ref() } else { None };
            self.locals[local].written = written.map(|ty| parse_quote!(&#mutability #ty));
            self.locals[local].borrows = Some(if mutability.is_some() { Passed::Mutable } else { Passed::Shared });
        }
        // Only a call can change anything, and that is in no loop or branch.
        if survey.effect.is_some() {
            resolved.changes.into_iter().for_each(|change| self.note_change(change));
        }
        Ok(local)
    }

    /// The error for a host expression that names `variable`, which is on the device. It was likely meant to be an
    /// expression of the language.
    fn on_device(&self, variable: &Ident, survey: &Survey) -> Error {
        let is_known = |name: &Ident| {
            let is_closure = matches!(self.lookup(name), Some(Value::Closure(_)));
            is_closure
                || self.module_function(name).is_some()
                || Builtin::named(name, 1).is_some_and(|it| it.claim() != Claim::ByPath)
        };
        if let Some(name) = survey.called.iter().rfind(|name| !is_known(name)) {
            let advice = suggestion(name, self.module.functions.iter().map(|function| &function.sig.ident));
            return Error::new(name.span(), format!("`{name}` is not a function of arrays; {advice}"));
        }
        if let Some(name) = survey.by_path.iter().find(|name| is_known(name)) {
            return Error::new(name.span(), format!("a path makes this ordinary Rust; write `{name}(..)` by itself"));
        }
        let message = format!(
            "`{variable}` is on the device, and this is ordinary Rust, which runs on the host before the launch; \
             return `{variable}`, or use the language's own functions"
        );
        Error::new(variable.span(), message)
    }
}
