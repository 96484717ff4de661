//! The generic parameters of a function that is inlined, as its host expressions see them.
//!
//! Those expressions end up in the kernel, which has generic parameters of its own and none of the helper's. So a
//! helper's parameter is replaced by its argument, and an item that a parameter of the kernel would hide gets a path.
//! The macro cannot infer types as rustc does. It knows an argument that is written, as in `times::<2>(x)`, or that it
//! can read off the written type of a value (`infer_generics.rs`). Using any other is an error.

use super::scope::Scope;
use super::{At, Tracer, error};
use crate::syntax::host::{FreeNames, Mention, Usage};
use crate::syntax::names::mentions;
use crate::syntax::signature::{bounds_of, element, is_trait, not_an_element};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::mem::discriminant;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    AngleBracketedGenericArguments, Expr, GenericArgument, GenericParam, Generics, Result, Stmt, Type, TypeParamBound,
};

/// The argument of each generic parameter that has one, as the kernel's own body would write it.
pub type GenericArguments = Vec<(Ident, TokenStream)>;

/// Traits whose methods mean the same whether or not the type is known.
const PLAIN_TRAITS: &[&str] = &["Copy", "Clone", "Send", "Sync", "Sized", "Unpin", "Debug", "Fn", "FnMut", "FnOnce"];

pub fn param_name(param: &GenericParam) -> Option<&Ident> {
    match param {
        GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => {
            Some(ident)
        }
        GenericParam::Lifetime(_) => None,
    }
}

pub fn find_param<'g>(generics: &'g Generics, name: &Ident) -> Option<&'g GenericParam> {
    generics.params.iter().find(|param| param_name(param) == Some(name))
}

pub fn has_methods(bound: &&TypeParamBound) -> bool {
    matches!(bound, TypeParamBound::Trait(_)) && !is_trait(bound, PLAIN_TRAITS)
}

impl<'a> Tracer<'a> {
    /// The arguments in `f::<..>`. Those of elements also decide the types in `callee`. The first so many of its
    /// parameters are `inherited` from an `impl`, and are not written.
    pub(super) fn written_generics(
        &mut self,
        callee: &Scope,
        inherited: usize,
        written: Option<&AngleBracketedGenericArguments>,
    ) -> Result<GenericArguments> {
        let Some(written) = written else { return Ok(Vec::new()) };
        let arguments = written.args.iter().filter(|argument| !matches!(argument, GenericArgument::Lifetime(_)));
        let params = callee
            .function
            .sig
            .generics
            .params
            .iter()
            .skip(inherited)
            .filter_map(|param| Some((param, param_name(param)?)));
        if arguments.clone().count() != params.clone().count() {
            return error(written, format!("expected {} type arguments here", params.count()));
        }
        let mut known = Vec::new();
        for (argument, (param, name)) in
            arguments.zip(params).filter(|(it, _)| !matches!(it, GenericArgument::Type(Type::Infer(_))))
        {
            if let Some(&(_, inferred)) = callee.types.elements.iter().find(|(own, _)| own == name) {
                let ty = if let GenericArgument::Type(ty) = argument {
                    element(ty, &self.scope.types.elements)
                } else {
                    None
                };
                if !self.ir.types.unify(ty.ok_or_else(|| not_an_element(argument.span()))?, inferred) {
                    return error(argument, format!("this does not meet the bound of `{name}`"));
                }
            }
            let tokens = match (param, argument) {
                (GenericParam::Type(_), GenericArgument::Type(ty)) => {
                    self.type_in_kernel(ty).map(Type::into_token_stream)
                }
                _ => self.constant_in_kernel(argument),
            };
            known.extend(tokens.map(|tokens| (name.clone(), tokens)));
        }
        Ok(known)
    }

    /// A type of the current scope, as the kernel's own body would write it.
    pub(super) fn type_in_kernel(&self, written: &Type) -> Result<Type> {
        let mut ty = written.clone();
        self.replace_generics(written, |names| names.visit_type_mut(&mut ty))?;
        syn::parse2(ty.into_token_stream())
    }

    /// The same for the argument of a `const` parameter.
    fn constant_in_kernel(&self, written: &GenericArgument) -> Result<TokenStream> {
        let mut expr: Expr = syn::parse2(written.to_token_stream())?;
        // A parameter must stand alone to be the length of an array.
        if let Expr::Block(block) = &expr
            && let [Stmt::Expr(only, None)] = &block.block.stmts[..]
        {
            expr = only.clone();
        }
        self.replace_generics(written, |names| names.visit_expr_mut(&mut expr))?;
        Ok(expr.into_token_stream())
    }

    fn replace_generics(&self, at: At, visit: impl FnOnce(&mut FreeNames)) -> Result<()> {
        let mut result = Ok(());
        visit(&mut FreeNames::new(&mut |mention| {
            Some((self.generic(&mention, at)?.map_err(|error| result = Err(error)).ok()?, 0))
        }));
        result
    }

    /// What stands for a name that is no variable, if generic parameters make it need something else. Types and values
    /// have names of their own, so `K::RATE` is no use of `const K`.
    pub(super) fn generic(&self, mention: &Mention, at: At) -> Option<Result<TokenStream>> {
        let (known, name) = (self.scope.generics.as_ref()?, mention.name);
        if let Some(owner) = self.scope.types.owner.filter(|_| name == "Self") {
            let owner = self.type_in_kernel(owner);
            return Some(owner.map(|ty| if mention.usage == Usage::PathStart { quote!(<#ty>) } else { quote!(#ty) }));
        }
        let is_meant = |param: &&GenericParam| match (mention.usage, matches!(param, GenericParam::Type(_))) {
            (Usage::InModule, _) => false,
            (Usage::Type | Usage::PathStart, is_type) => is_type,
            (Usage::GenericArgument, is_type) => is_type || self.scope.types.module.is_type(name) != Some(true),
            // A macro may take a type where an expression seems to stand.
            (Usage::MayChange, true) => self.scope.types.module.is_type(name) != Some(false),
            (_, is_type) => !is_type,
        };
        let replacement = match find_param(&self.scope.function.sig.generics, name).filter(is_meant) {
            Some(param) => self.argument(param, known, mention.usage, at),
            None => {
                let hiding = find_param(&self.kernel().sig.generics, name).filter(is_meant)?;
                let is_constant =
                    !self.scope.types.module.is_type(name).unwrap_or(matches!(hiding, GenericParam::Type(_)));
                let path = quote_spanned!(name.span()=> self::#name);
                Ok(if mention.usage == Usage::GenericArgument && is_constant { quote!({ #path }) } else { path })
            }
        };
        Some(replacement.map(|tokens| if mention.usage == Usage::Dereferenced { quote!(*#tokens) } else { tokens }))
    }

    /// What stands for a generic parameter of the current function.
    fn argument(&self, param: &GenericParam, known: &GenericArguments, usage: Usage, at: At) -> Result<TokenStream> {
        let name = param_name(param).expect("it is no lifetime");
        let written = known.iter().find(|(own, _)| own == name).map(|(_, argument)| argument.clone());
        let element = self.scope.types.elements.iter().find(|(own, _)| own == name);
        let inferred = || {
            let own = self.ir.types.find(element?.1);
            let mut known = self.frames[self.frame].elements.iter();
            known.find(|&&(_, ty)| self.ir.types.find(ty) == own).map(|(name, _)| name.to_token_stream())
        };
        let Some(argument) = written.or_else(inferred) else {
            return error(at, format!("ordinary Rust cannot use this function's `{name}`; pass the value in"));
        };
        let kernels =
            syn::parse2(argument.clone()).ok().and_then(|name| find_param(&self.kernel().sig.generics, &name));
        Ok(match param {
            _ if kernels.is_some_and(|it| discriminant(it) == discriminant(param)) => argument,
            GenericParam::Const(_) if usage == Usage::GenericArgument => quote!({ #argument }),
            GenericParam::Const(syn::ConstParam { ty, .. }) => quote!(::core::convert::identity::<#ty>(#argument)),
            GenericParam::Type(param) if usage == Usage::PathStart => {
                // Generic code finds `K::RATE` in the trait, even if the type has one of its own.
                let bounds = bounds_of(param, &self.scope.function.sig.generics);
                match bounds.into_iter().filter(has_methods).collect::<Vec<_>>()[..] {
                    [bound] if element.is_none() && self.is_self_contained(bound) => quote!(<#argument as #bound>),
                    _ => quote!(<#argument>),
                }
            }
            GenericParam::Type(_) | GenericParam::Lifetime(_) => argument,
        })
    }

    /// A macro may expand to the name of an item that a generic parameter of the kernel hides. These bring such items
    /// back for `code`.
    pub(super) fn imports_for_macros(&self, code: &TokenStream) -> Vec<TokenStream> {
        let names =
            self.kernel().sig.generics.params.iter().filter_map(param_name).filter(|_| self.scope.generics.is_some());
        let hidden = names.filter(|name| self.scope.types.module.declares(name) && !mentions(code.clone(), name));
        hidden.map(|name| quote!(#[allow(unused_imports)] use self::#name;)).collect()
    }

    /// Whether `bound` names no generic parameter or lifetime, and so can be copied anywhere in the module.
    pub(super) fn is_self_contained(&self, bound: &TypeParamBound) -> bool {
        let params = self.scope.function.sig.generics.params.iter().chain(&self.kernel().sig.generics.params);
        let name = |param: &'a GenericParam| {
            if let GenericParam::Lifetime(it) = param { Some(&it.lifetime.ident) } else { param_name(param) }
        };
        !params.filter_map(name).any(|name| mentions(bound.to_token_stream(), name))
    }
}
