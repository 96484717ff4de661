//! Errors for ordinary Rust that was likely meant to be a call of the language, each of which says what to write.

use super::scope::Value;
use super::{Tracer, error};
use crate::syntax::builtins::{Builtin, Claim, advice_for_foreign, suggestion};
use crate::syntax::contents::Contents;
use crate::syntax::host::Survey;
use crate::syntax::lookup::names;
use crate::syntax::signature::STRUCT_ADVICE;
use crate::syntax::tree::{as_field_path, referent};
use crate::types::Ty;
use proc_macro2::Ident;
use syn::{Error, Expr, Result};

fn written(path: &[Ident]) -> String {
    Vec::from_iter(path.iter().map(Ident::to_string)).join("::")
}

/// Whether `path` could name a fused module: it names no type, and nothing in the standard library.
fn may_be_fused(path: &[Ident]) -> bool {
    let is_module = |name: String| name.starts_with(char::is_lowercase) && Ty::named(&name).is_none();
    path.last().is_some_and(|last| is_module(last.to_string())) && path[0] != "std" && path[0] != "core"
}

impl Tracer<'_> {
    /// Refuses `gpu_fuse::zeros(..)`, which is easily written beside `gpu_fuse::eye(..)`. It would pass for one number.
    pub(super) fn refuse_builtin_by_path(&self, survey: &Survey) -> Result<()> {
        let runtime = names(&self.scope.types.module.runtime);
        for path in survey.by_path.iter().map(names) {
            let (name, module) = path.split_last().expect("a path has a name");
            if module == runtime && Builtin::named(name, 1).is_some_and(|it| it.claim() != Claim::ByPath) {
                return error(name, format!("this function takes no path; write `{name}(..)` by itself"));
            }
        }
        Ok(())
    }

    /// The error for a host expression that names `variable`, which is on the device.
    pub(super) fn on_device(&self, variable: &Ident, survey: &Survey) -> Error {
        let is_known = |name: &Ident| {
            let is_closure = matches!(self.lookup(name), Some(Value::Closure(_)));
            is_closure
                || self.module_function(name).is_some()
                || Builtin::named(name, 1).is_some_and(|it| it.claim() != Claim::ByPath)
        };
        if let Some(name) = survey.called.iter().rfind(|name| !is_known(name)) {
            return Error::new(
                name.span(),
                format!("`{name}` is not a function of arrays; {}", self.advice_for(name, survey)),
            );
        }
        if let Some(path) = survey.by_path.last() {
            let names = names(path);
            let (name, module) = names.split_last().expect("a path has a name");
            let whole = self.scope.types.module.expanded(module);
            let may_be_fused = may_be_fused(&whole);
            let import = format!("`#[fuse(import({}))]`", written(&whole));
            if is_known(name) {
                let or = if may_be_fused { format!(", or to inline that module's, {import}") } else { String::new() };
                return Error::new(
                    name.span(),
                    format!("a path makes this ordinary Rust; write `{name}(..)` by itself{or}"),
                );
            }
            if may_be_fused {
                let message = format!(
                    "`{}` is given `{variable}`, which is on the device, so it must be inlined; write {import} \
                     here, and `#[fuse(export)]` on that module, which must have `{name}`",
                    written(&names)
                );
                return Error::new_spanned(path, message);
            }
            if let Some(advice) = advice_for_foreign(name) {
                return Error::new(name.span(), format!("`{name}` is not a function of arrays; {advice}"));
            }
        }
        let message = format!(
            "`{variable}` is on the device, and this is ordinary Rust, which runs on the host before the launch; \
             return `{variable}`, or use the language's own functions"
        );
        Error::new(variable.span(), message)
    }

    /// What to write in place of a call of `name`, which is nothing that the language knows.
    fn advice_for(&self, name: &Ident, survey: &Survey) -> String {
        let module = self.scope.types.module;
        if let [path @ .., _] = &module.expanded(std::slice::from_ref(name))[..]
            && may_be_fused(path)
        {
            let path = written(path);
            return format!(
                "to inline it, write `#[fuse(import({path}))]` on this module, and `#[fuse(export)]` on that one"
            );
        }
        if let Some(import) = module.imports.iter().find(|import| import.module.function(name).is_some()) {
            return format!("write `{}::{name}`", names(&import.written).last().expect("a path has a name"));
        }
        let advice = suggestion(name, module.all_functions().map(|function| &function.item.sig.ident));
        let is_of_struct = |receiver: &Expr| {
            let is_place = as_field_path(referent(receiver)).is_some() && self.is_host_like(receiver);
            is_place || matches!(self.contents(receiver), Some(Contents::Struct(_)))
        };
        match survey.receivers.iter().any(|(method, receiver)| method == name && is_of_struct(receiver)) {
            true => format!("write `#[fuse]` or `#[fuse(inline)]` on the method, and {STRUCT_ADVICE}"),
            false => advice,
        }
    }
}
