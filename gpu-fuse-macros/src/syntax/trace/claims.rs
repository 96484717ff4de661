//! Whether a call means a built-in whose name released programs may use for their own functions.
//!
//! `sort(x)` means the built-in only if it is given a device value, which ordinary Rust could not take. That must be
//! known before the arguments are traced, so it goes by their syntax.

use super::Tracer;
use super::scope::Value;
use crate::syntax::builtins::{Builtin, Claim};
use crate::syntax::host::FreeNames;
use crate::syntax::signature::ArrayType;
use crate::syntax::tree::{as_name, unwrap};
use proc_macro2::Ident;
use syn::visit::{self, Visit};
use syn::{Expr, ReturnType};

impl Tracer<'_> {
    /// The built-in that `name(args)` may mean.
    pub(super) fn claimed(&self, name: &Ident, args: &[&Expr]) -> Option<Builtin> {
        Builtin::named(name, args.len()).filter(|builtin| match builtin.claim() {
            Claim::All => true,
            Claim::OnDevice => self.names_device_value(args) || args.iter().any(|arg| self.makes_array(arg)),
            Claim::ByPath => false,
        })
    }

    /// The built-in and its name, if `function` is a path such as `gpu_fuse::eye`.
    pub(super) fn source<'e>(&self, function: &'e Expr) -> Option<(Builtin, &'e Ident)> {
        let Expr::Path(syn::ExprPath { qself: None, path, .. }) = unwrap(function) else { return None };
        let names: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
        let (&name, before) = names.split_last()?;
        let is_ours = before.iter().copied().eq(self.runtime.segments.iter().map(|segment| &segment.ident));
        Some((Builtin::named(name, 1).filter(|builtin| is_ours && builtin.claim() == Claim::ByPath)?, name))
    }

    /// Whether `expr` has a call that gives an array, although it may name none.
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
                is_found
            }
            (Some(Value::Host(_)), _) if !is_method => false,
            (_, Some(function)) => {
                matches!(&function.sig.output, ReturnType::Type(_, ty) if ArrayType::parse(ty).is_some())
            }
            _ => Builtin::named(name, 1).is_some_and(|it| it.is_source() && (!is_method || it.is_method_of_numbers())),
        }
    }
}

struct Search<'t, 'a> {
    tracer: &'t Tracer<'a>,
    is_found: bool,
}

impl Visit<'_> for Search<'_, '_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.is_found |= match expr {
            Expr::Call(call) => {
                self.tracer.source(&call.func).is_some()
                    || as_name(&call.func).is_some_and(|name| self.tracer.gives_array(name, false))
            }
            Expr::MethodCall(call) => self.tracer.gives_array(&call.method, true),
            _ => false,
        };
        if !self.is_found {
            visit::visit_expr(self, expr);
        }
    }
}
