//! A `#[fuse] mod`. Its `pub` functions become kernels. The others are helpers, which exist to be inlined.

use super::Context;
use crate::syntax::host::{FreeNames, Mention, Usage};
use crate::syntax::signature::mentions_array;
use crate::syntax::{Module, mentions};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::BTreeSet;
use syn::visit_mut::VisitMut;
use syn::{FnArg, Item, ItemFn, ItemMod, ReturnType, Visibility};

pub fn expand(mut written: ItemMod, context: &Context) -> TokenStream {
    let items = &mut written.content.as_mut().expect("it has a body").1;
    let (module, mut named) = (Module::new(items), BTreeSet::new());
    for item in items.iter_mut() {
        match item {
            Item::Fn(function) if is_helper(function) => {}
            Item::Fn(kernel) => *item = Item::Verbatim(context.kernel(kernel, &module, &mut named)),
            // An import may be there for the signature of a helper that is gone.
            Item::Use(import) => import.attrs.push(syn::parse_quote!(#[allow(unused_imports)])),
            Item::Mod(_) | Item::Macro(_) => {}
            _ => named.extend(free_names(item)),
        }
    }
    let kept = kept_helpers(&module, named);
    for item in items {
        if let Item::Fn(helper) = item
            && !kept.contains(&helper.sig.ident)
        {
            *item = Item::Verbatim(remains(helper, &module));
        }
    }
    written.into_token_stream()
}

fn is_helper(function: &ItemFn) -> bool {
    matches!(function.vis, Visibility::Inherited)
}

fn free_names(item: &Item) -> Vec<Ident> {
    let mut names = Vec::new();
    let mut note = |mention: Mention| {
        if mention.usage.may_be_variable() || mention.usage == Usage::InModule {
            names.push(mention.name.clone());
        }
        None
    };
    FreeNames::new(&mut note).visit_item_mut(&mut item.clone());
    names
}

/// The helpers that stay as ordinary functions: those that ordinary Rust has `named`, and those that they name in turn.
/// One that takes or returns arrays could not compile.
fn kept_helpers(module: &Module, named: BTreeSet<Ident>) -> BTreeSet<Ident> {
    let has_arrays = |helper: &ItemFn| {
        let takes = helper.sig.inputs.iter().any(|input| matches!(input, FnArg::Typed(it) if mentions_array(&it.ty)));
        takes || matches!(&helper.sig.output, ReturnType::Type(_, ty) if mentions_array(ty))
    };
    let (mut kept, mut pending) = (BTreeSet::new(), Vec::from_iter(named));
    while let Some(name) = pending.pop() {
        if let Some(helper) = module.function(&name).filter(|it| is_helper(it) && !has_arrays(it))
            && kept.insert(name)
        {
            pending.extend(free_names(&Item::Fn(helper.clone())));
        }
    }
    kept
}

/// What stands in the place of a helper that is only inlined.
fn remains(helper: &ItemFn, module: &Module) -> TokenStream {
    let (name, attrs) = (&helper.sig.ident, &helper.attrs);
    if !module.functions.iter().any(|it| it.sig.ident != *name && mentions(it.block.to_token_stream(), name)) {
        // rustc then says that nothing calls it. Its author may have forgotten `pub`.
        return quote_spanned!(name.span()=> #(#attrs)* fn #name() {});
    }
    // It still hides what a glob imports, which ordinary Rust would otherwise call in its place.
    let conditions = attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
    let mut name = name.clone();
    name.set_span(proc_macro2::Span::call_site().located_at(name.span()));
    if module.has_unknown_names && !module.declares(&name) { quote!(#(#conditions)* fn #name() {}) } else { quote!() }
}
