//! The free names among types, and at the start of paths. Rust looks these up apart from variables and functions.

use super::{FreeNames, Usage};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Path, Type};

impl FreeNames<'_> {
    /// `path` with its first name replaced, if that is. A name that stands alone is used as `alone` says.
    pub(super) fn path(&mut self, path: &mut Path, alone: Usage) -> Option<TokenStream> {
        visit_mut::visit_path_mut(self, path);
        let (first, rest) = (&path.segments[0], path.segments.iter().skip(1));
        let usage = if path.segments.len() == 1 { alone } else { Usage::PathStart };
        let (name, _) = path.leading_colon.is_none().then(|| self.mention(&first.ident, &[], usage))??;
        let arguments = &first.arguments;
        Some(quote!(#name #arguments #(::#rest)*))
    }

    pub(super) fn ty(&mut self, ty: &mut Type, alone: Usage) {
        match ty {
            Type::Path(syn::TypePath { qself: None, path, .. }) => {
                if let Some(tokens) = self.path(path, alone) {
                    *ty = Type::Verbatim(tokens);
                }
            }
            Type::Group(group) => self.ty(&mut group.elem, alone),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    pub(super) fn generic_argument(&mut self, argument: &mut GenericArgument) {
        match argument {
            GenericArgument::Type(ty @ Type::Path(_)) if ty.to_token_stream().into_iter().count() > 1 => {
                self.visit_type_mut(ty)
            }
            GenericArgument::Type(ty) => self.ty(ty, Usage::GenericArgument),
            _ => visit_mut::visit_generic_argument_mut(self, argument),
        }
    }

    /// The path of a struct, a variant or a trait, where only another path can stand.
    pub(super) fn plain_path(&mut self, path: &mut Path) {
        if let Some(replaced) = self.path(path, Usage::Type).and_then(|tokens| syn::parse2(tokens).ok()) {
            *path = replaced;
        }
    }
}
