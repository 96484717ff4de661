//! Whether a call means a built-in whose name released programs may use for their own functions.
//!
//! `sort(x)` means the built-in only if it is given a device value, which ordinary Rust could not take. That must be
//! known before the arguments are traced, so it goes by their syntax.

use super::Tracer;
use super::scope::Value;
use crate::syntax::Function;
use crate::syntax::builtins::DRAWS;
use crate::syntax::builtins::{Builtin, Claim};
use crate::syntax::contents::{Contents, Types};
use crate::syntax::host::FreeNames;
use crate::syntax::lookup::names;
use crate::syntax::tree::{as_field_path, as_name, as_path, referent};
use proc_macro2::Ident;
use syn::visit::{self, Visit};
use syn::{Expr, ReturnType};

impl Tracer<'_> {
    /// The built-in that `name(args)` may mean.
    pub(super) fn claimed(&self, name: &Ident, args: &[&Expr]) -> Option<Builtin> {
        Builtin::named(name, args.len()).filter(|builtin| match builtin.claim() {
            Claim::All => true,
            Claim::OnDevice if builtin.differentiates() && args.first().is_some_and(|f| self.is_on_device_only(f)) => {
                true
            }
            Claim::OnDevice => args.iter().any(|arg| self.is_device_expr(arg)),
            Claim::ByPath => false,
        })
    }

    /// Whether ordinary Rust could not be given `function`: it computes with arrays, or it is in a loop or a branch.
    fn is_on_device_only(&self, function: &Expr) -> bool {
        let is_closure = |name: &Ident| matches!(self.lookup(name), Some(Value::Closure(_) | Value::StandIn(_)));
        !self.ir.always_runs_once()
            || as_name(function).is_some_and(|name| is_closure(name) && self.gives_array(name, false))
    }

    /// Whether `expr` has a value on the device in it.
    pub(super) fn is_device_expr(&self, expr: &Expr) -> bool {
        self.names_device_value(&[expr]) || self.makes_array(expr)
    }

    /// The built-in that `function` is, if it is a path such as `gpu_fuse::eye`.
    pub(super) fn source(&self, function: &Expr) -> Option<Builtin> {
        let path = as_path(function)?;
        let (name, before) = path.split_last()?;
        let is_ours = before == names(&self.scope.types.module.runtime);
        Builtin::named(name, 1).filter(|builtin| is_ours && builtin.claim() == Claim::ByPath)
    }

    /// Whether `expr` has a call or a field that gives an array, although it may name none.
    fn makes_array(&self, expr: &Expr) -> bool {
        let mut search = Search { tracer: self, is_found: false };
        search.visit_expr(expr);
        search.is_found
    }

    fn gives_array(&self, name: &Ident, is_method: bool) -> bool {
        match (self.lookup(name), self.module_function(name)) {
            (Some(Value::Closure(closure)), _) => {
                let mut is_found = Builtin::named(name, 1).is_none() && self.makes_array(&closure.syntax.body);
                FreeNames::each(&Expr::Closure(closure.syntax.clone()), |mention| {
                    let found = closure.scope.find(mention.name).filter(|_| mention.usage.may_be_variable());
                    is_found |= found.is_some_and(|it| self.is_on_device(&self.variables[it.variable].value));
                });
                is_found || self.scope.types.module.is_exported
            }
            (Some(Value::Host(_)), _) if !is_method => false,
            (Some(Value::StandIn(_)), _) => true,
            (_, Some(function)) => returns_array(function),
            _ => Builtin::named(name, 1).is_some_and(|it| it.is_source() && (!is_method || it.is_method_of_numbers())),
        }
    }
}

fn returns_array(function: Function) -> bool {
    matches!(&function.item.sig.output, ReturnType::Type(_, ty) if Types::within(function).contents(ty).has_array())
}

struct Search<'t, 'a> {
    tracer: &'t Tracer<'a>,
    is_found: bool,
}

impl Search<'_, '_> {
    /// Visits the arguments of a call. Ordinary Rust may be given the arrays of a struct, as they were before the
    /// launch.
    fn arguments<'e>(&mut self, args: impl Iterator<Item = &'e Expr>, is_builtin: bool, is_inlined: bool) {
        for arg in args {
            match self.tracer.contents(arg) {
                Some(contents) if !matches!(contents, Contents::Number(_) | Contents::Host(_)) => {
                    self.is_found |= is_inlined || is_builtin && matches!(contents, Contents::Array { .. });
                }
                _ => self.visit_expr(arg),
            }
        }
    }

    /// Whether a field differs between the elements of a list, or may do so in another call.
    fn varies(&self, expr: &Expr, contents: &Contents) -> bool {
        let tracer = self.tracer;
        let value =
            as_field_path(referent(expr)).and_then(|(name, fields)| Some(tracer.lookup(name)?.follow(&fields).0));
        let is_iterated = value.and_then(Value::origin).is_some_and(|origin| tracer.is_iterated(origin, false));
        is_iterated || matches!(contents, Contents::Number(_)) && tracer.scope.types.module.is_exported
    }
}

impl Visit<'_> for Search<'_, '_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let tracer = self.tracer;
        match expr {
            _ if self.is_found => {}
            Expr::Call(call) => {
                let (name, function) = (as_name(&call.func), tracer.function_at(&call.func));
                self.is_found = tracer.source(&call.func).is_some()
                    || name.map_or(function.is_some_and(returns_array), |name| tracer.gives_array(name, false));
                let is_closure = name.is_some_and(|name| matches!(tracer.lookup(name), Some(Value::Closure(_))));
                let is_builtin = name.map_or(super::numbers::Constructor::at(&call.func).is_some(), |name| {
                    Builtin::named(name, 1).is_some()
                });
                self.arguments(call.args.iter(), is_builtin, is_closure || function.is_some());
            }
            Expr::MethodCall(call)
                if Builtin::asks_for_extents(&call.method) && tracer.contents(&call.receiver).is_some() => {}
            Expr::MethodCall(call) => {
                let name = &call.method;
                let is_draw = DRAWS.iter().any(|(own, _)| name == own)
                    && matches!(tracer.contents(&call.receiver), Some(Contents::Random));
                self.is_found = is_draw || tracer.gives_array(name, true);
                let is_inlined = tracer.module_function(name).is_some()
                    || tracer.scope.types.module.methods_named(name).next().is_some();
                self.arguments(
                    [&*call.receiver].into_iter().chain(&call.args),
                    Builtin::named(name, 1).is_some(),
                    is_inlined,
                );
            }
            Expr::Field(_) | Expr::Index(_) | Expr::Path(_) => match tracer.contents(expr) {
                Some(Contents::Array { .. }) => self.is_found = true,
                Some(contents) => self.is_found = self.varies(expr, &contents),
                None => visit::visit_expr(self, expr),
            },
            _ => visit::visit_expr(self, expr),
        }
    }
}
