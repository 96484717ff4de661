//! Which expressions are host expressions, and which of those can be run before the launch.

use super::aggregates::Field;
use super::calls::Style;
use super::locals::ends;
use super::resolve::{Resolved, Resolver};
use super::scope::Value;
use super::{At, Tracer, error};
use crate::syntax::builtins::DRAWS;
use crate::syntax::contents::{Contents, Form};
use crate::syntax::host::{Effect, LocalId, Survey};
use crate::syntax::signature::Passed;
use crate::syntax::tree::{as_field_path, as_name, as_path, integer_literal, referent, unwrap};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, Result, UnOp, parse_quote};

impl<'a> Tracer<'a> {
    /// Whether `expr` is ordinary Rust, or a variable that holds the value of some.
    pub(super) fn is_host_expr(&self, expr: &Expr) -> bool {
        if let Some((name, fields)) = as_field_path(expr) {
            let Some((value, _)) = self.lookup(name).map(|value| value.follow(&fields)) else { return true };
            // A field of a list's element stays a place, until it is known what is to be read of it.
            let is_single = value.origin().is_some_and(|origin| !self.is_iterated(origin, false));
            return matches!(value, Value::Host(_))
                || is_single && matches!(self.contents(expr), Some(Contents::Host(_)));
        }
        match unwrap(expr) {
            Expr::Field(_) | Expr::Index(_) if self.contents(expr).is_some() => {
                self.is_host_like(expr) && self.is_host_path(expr)
            }
            Expr::Index(index) if self.indexes_vector(index) => false,
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Index(syn::ExprIndex { expr: inner, .. })
            | Expr::Reference(syn::ExprReference { expr: inner, .. })
            | Expr::Try(syn::ExprTry { expr: inner, .. })
            | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: inner, .. }) => self.is_host_expr(inner),
            Expr::Call(call) => self.callee_of(call).is_none(),
            Expr::MethodCall(call) => {
                let args: Vec<_> = [&*call.receiver].into_iter().chain(&call.args).collect();
                self.callee(&call.method, &args, Style::Method).is_none()
            }
            Expr::Struct(literal) => !self.is_record(&literal.path),
            Expr::Macro(call) => !self.is_language_macro(&call.mac),
            Expr::Path(_) => true,
            _ => false,
        }
    }

    /// Whether its value is a host value, even if only the language can get at that.
    pub(super) fn is_host_like(&self, expr: &Expr) -> bool {
        self.contents(expr).map_or_else(|| self.is_host_expr(expr), |contents| matches!(contents, Contents::Host(_)))
    }

    /// Whether `expr` is a variable with fields and indices after it, none of which is on the device.
    fn is_host_path(&self, expr: &Expr) -> bool {
        match referent(expr) {
            Expr::Field(field) => self.is_host_path(&field.base),
            Expr::Index(index) => {
                self.is_host_path(&index.expr) && !self.is_device_expr(&index.index) && !self.indexes_vector(index)
            }
            other => as_name(other).is_some(),
        }
    }

    /// Whether `index` picks from a host value as from a vector. Ordinary Rust would need the index before the launch.
    fn indexes_vector(&self, index: &syn::ExprIndex) -> bool {
        let is_too_late = || !self.ir.always_runs_once() && integer_literal(&index.index).is_none();
        matches!(self.form(&index.expr), Form::Vector(..)) && (self.is_device_expr(&index.index) || is_too_late())
    }

    /// Adds `expr` to the host code, and returns its value.
    pub(super) fn host_expr(&mut self, expr: &Expr) -> Result<Value<'a>> {
        let form = self.form(expr);
        // The language only reads a `Vec`, which must stay in its struct.
        let is_vec = matches!(form, Form::Vector(_, None)) && matches!(unwrap(expr), Expr::Field(_));
        self.host_code(expr, expr, Survey::of(expr), form, |code| if is_vec { quote!(&#code) } else { code })
    }

    /// The same for what `wrap` makes of `expr`, which stands for what is `written`.
    pub(super) fn host_code(
        &mut self,
        expr: &Expr,
        written: At,
        survey: Survey,
        form: Form,
        wrap: impl FnOnce(TokenStream) -> TokenStream,
    ) -> Result<Value<'a>> {
        self.spend()?;
        self.refuse_builtin_by_path(&survey)?;
        let mut resolver = Resolver::new(self);
        let code = wrap(resolver.resolve(expr, survey.has_macro)?);
        let mut resolved = resolver.finish(code);
        if let Some(variable) = &resolved.on_device {
            self.is_doubtful |= !survey.receivers.is_empty();
            if let Expr::Index(index) = unwrap(expr)
                && as_path(&index.expr).is_some_and(|path| self.lookup(&path[0]).is_none())
            {
                return error(
                    &index.expr,
                    "the device can index this only if it is a `const` array of a `#[fuse] mod`; move it there",
                );
            }
            return Err(self.on_device(variable, &survey));
        }
        // What names an element of a list runs once for each, as the list's own loop would.
        if let Some(effect) = survey.effect.filter(|_| !self.ir.always_runs_once() && resolved.row.is_none()) {
            let what = if effect == Effect::Call { "call" } else { "indexing" };
            let is_draw = survey.called.iter().any(|name| DRAWS.iter().any(|(draw, _)| name == draw));
            let advice = match unwrap(expr) {
                _ if is_draw => "; or to draw, write the parameter as `&mut gpu_fuse::Random`",
                Expr::Macro(_) => "; a kernel itself has only `assert!` and `dbg!`",
                _ => "",
            };
            return error(
                written,
                format!(
                    "this {what} would run once, before the launch; bind it with `let` before the branch or loop{advice}"
                ),
            );
        }
        let changes = std::mem::take(&mut resolved.changes);
        let value =
            self.evaluated(resolved, form, written, |this, local, named| this.note_local(local, expr, &survey, named))?;
        // Only a call can change anything, and that is in no loop or branch.
        if survey.effect.is_some() {
            changes.into_iter().for_each(|change| self.note_change(change));
        }
        Ok(value)
    }

    /// The value of a field, as a host expression that named it would have it.
    pub(super) fn host_place(&mut self, field: &Field, at: At) -> Result<Value<'a>> {
        let mut resolver = Resolver::new(self);
        let place = resolver.place(field.origin.as_ref().expect("it has been taken from its struct"), at);
        let resolved = resolver.finish(if let Form::Vector(..) = field.form { quote!(&#place) } else { place });
        self.evaluated(resolved, field.form.clone(), at, |_, _, _| {})
    }

    /// Gives code a local. If it names an element of a list, it runs for each, and is read as a number at once. `note`
    /// is told the local, and those that the code names.
    fn evaluated(
        &mut self,
        resolved: Resolved,
        form: Form,
        at: At,
        note: impl FnOnce(&mut Self, LocalId, &[LocalId]),
    ) -> Result<Value<'a>> {
        resolved.misuse.map_or(Ok(()), Err)?;
        let first = self.host.body.len();
        let local = self.new_local(resolved.code, None, resolved.exports, ends(at));
        (self.locals[local].form, self.locals[local].row) = (form, resolved.row);
        note(self, local, &resolved.locals);
        if resolved.elements.is_empty() {
            return Ok(Value::Host(local));
        }
        self.locals[local].may_drop = false;
        let number = self.array_of(Value::Host(local), at)?;
        let body = self.host.body.split_off(first);
        self.push_for_each(resolved.elements, body);
        Ok(Value::Array(number))
    }

    /// Notes what the syntax of `expr` says about its local.
    fn note_local(&mut self, local: LocalId, expr: &Expr, survey: &Survey, named: &[LocalId]) {
        self.locals[local].may_drop = survey.effect == Some(Effect::Call);
        self.host.locals[local].is_field = as_field_path(referent(expr)).is_some_and(|(_, fields)| !fields.is_empty());
        let indirect = named.iter().flat_map(|&named| &self.locals[named].lenders);
        let direct = named.iter().filter(|_| survey.may_borrow);
        self.locals[local].lenders = indirect.chain(direct).copied().collect();
        if let Expr::Reference(reference) = unwrap(expr) {
            let (mutability, inner) =
                (reference.mutability, as_name(&reference.expr).and_then(|name| self.lookup(name)));
            let written =
                if let Some(&Value::Host(inner)) = inner { self.locals[inner].written.as_ref() } else { None };
            self.locals[local].written = written.map(|ty| parse_quote!(&#mutability #ty));
            self.locals[local].borrows = Some(if mutability.is_some() { Passed::Mutable } else { Passed::Shared });
        }
    }
}
