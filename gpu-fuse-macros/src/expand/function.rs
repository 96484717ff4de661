//! The signature that callers see.

use crate::syntax::REPORTED;
use crate::syntax::signature::{ArrayType, Rank, behind_reference, last_name};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::{AttrStyle, Attribute, FnArg, ItemFn, Pat, Path, Result, ReturnType, Type};

/// `function` with `body`. It takes any view where it took an array, and returns a `Result`. After an error the
/// signature is still there, so that callers see no errors of their own.
pub fn with_body(function: &ItemFn, runtime: &Path, body: Result<TokenStream>) -> TokenStream {
    let ItemFn { attrs, vis, .. } = function;
    let (mut sig, mut declared) = (function.sig.clone(), Vec::new());
    for input in &mut sig.inputs {
        let FnArg::Typed(input) = input else { continue };
        // The kernel assigns its own copy.
        if matches!(&*input.pat, Pat::Ident(name) if name.mutability.is_some()) {
            input.attrs.push(syn::parse_quote!(#[allow(unused_mut)]));
        }
        let written = behind_reference(&input.ty).1.clone();
        let Some(ArrayType { element, rank, .. }) = ArrayType::parse(&written) else { continue };
        if let (Type::Reference(reference), Some(rank)) = (unwrap_mut(&mut input.ty), rank.map(rank_tokens)) {
            *reference.elem = Type::Verbatim(quote!(#runtime::ArrayRef<#element, #rank>));
        }
        declared.push(written.clone());
    }
    let returned = match &sig.output {
        ReturnType::Default => quote!(#runtime::Result<()>),
        ReturnType::Type(_, ty) if last_name(ty).is_some_and(|name| name.ident == "Result") => ty.to_token_stream(),
        ReturnType::Type(_, ty) => quote!(#runtime::Result<#ty>),
    };
    sig.output = ReturnType::Type(Default::default(), Box::new(Type::Verbatim(returned)));
    let outer = attrs.iter().cloned().map(|attr| Attribute { style: AttrStyle::Outer, ..attr });
    match body.map_err(|error| shown(error).unwrap_or(quote!(::core::unreachable!(#REPORTED)))) {
        Ok(body) => quote!(#(#outer)* #vis #sig { #body }),
        // The array types are named, so that their imports are not reported as unused.
        Err(error) => quote!(#(#outer)* #[allow(unused)] #vis #sig { #(let _: &#declared;)* #error }),
    }
}

pub fn rank_tokens(rank: Rank) -> TokenStream {
    match rank {
        Rank::Fixed(rank) => Literal::usize_unsuffixed(rank).into_token_stream(),
        Rank::Named(name) => name.to_token_stream(),
    }
}

/// `error`, unless it has been shown where an imported function is written.
pub fn shown(error: syn::Error) -> Option<TokenStream> {
    (error.to_string() != REPORTED).then(|| error.into_compile_error())
}

fn unwrap_mut(ty: &mut Type) -> &mut Type {
    match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => unwrap_mut(elem),
        _ => ty,
    }
}
