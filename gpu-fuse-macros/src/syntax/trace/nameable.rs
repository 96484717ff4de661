//! Which types in a helper's signature the kernel's own body can name.

use super::Tracer;
use super::generics::find_param;
use crate::types::Ty;
use syn::Type;
use syn::visit_mut::{self, VisitMut};

/// The types that need no import.
const PRELUDE: &[&str] = &["Option", "Vec", "String", "Box", "str", "char", "i128", "isize", "u128", "std", "core"];

impl Tracer<'_> {
    /// `ty` as the kernel's own body would write it in a `let`, if it can. rustc never sees a helper's signature, so
    /// that may have types that the module does not import.
    pub(super) fn nameable_type(&self, ty: &Type) -> Option<Type> {
        let (mut ty, mut eraser) = (ty.clone(), Eraser { tracer: self, is_nameable: true });
        eraser.visit_type_mut(&mut ty);
        self.type_in_kernel(&ty).ok().filter(|_| eraser.is_nameable)
    }
}

/// Erases a type's lifetimes, and finds what cannot be named in a `let` of the kernel.
struct Eraser<'t, 'a> {
    tracer: &'t Tracer<'a>,
    is_nameable: bool,
}

impl VisitMut for Eraser<'_, '_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if self.tracer.scope.function.sig.generics.lifetimes().any(|param| param.lifetime.ident == lifetime.ident) {
            *lifetime = syn::Lifetime::new("'_", lifetime.span());
        }
    }

    fn visit_type_impl_trait_mut(&mut self, _: &mut syn::TypeImplTrait) {
        self.is_nameable = false;
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        let (scope, first) = (&self.tracer.scope, &path.segments[0].ident);
        let module = scope.types.module;
        let is_built_in =
            Ty::named(&first.to_string()).is_some_and(|ty| !ty.may_round()) || PRELUDE.iter().any(|name| first == name);
        let is_visible =
            scope.generics.is_none() || module.has_unknown_names || module.declares(first) || path.segments.len() > 1;
        self.is_nameable &= is_built_in || is_visible || find_param(&scope.function.sig.generics, first).is_some();
        visit_mut::visit_path_mut(self, path);
    }
}
