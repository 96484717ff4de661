//! How one module's source reaches the macro where another imports it.
//!
//! A macro sees only the tokens that it is given. So an exported module has a `macro_rules!` that holds a *bundle* of
//! its functions and structs. An importer expands to a call of that, which calls back with the bundle in front:
//!
//! ```text
//! #[fuse(import(nn))] fn f()     nn::marked_with_fuse_export! { [imported] (options) fn f() }
//!                                imported! { {bundle} (options) fn f() }
//! ```
//! That goes on until there is a bundle for each import. A bundle has those of its module's own imports within it.

use super::options::Options;
use crate::syntax::lookup::names;
use crate::syntax::module::{Import, Mark, fuse_attribute, import_alias};
use crate::syntax::{Function, Module};
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, ImplItem, Item, ItemMod, LitInt, Path, Result};

/// The name of that macro within each fused module. rustc shows it if an import is of any other module.
fn callback(span: Span) -> Ident {
    Ident::new("marked_with_fuse_export", Span::call_site().located_at(span))
}

/// A number that no other module of the program has.
pub fn new_id(module: &ItemMod) -> u64 {
    static EXPANDED: AtomicU64 = AtomicU64::new(0);
    let mut hasher = DefaultHasher::new();
    let package = ["CARGO_CRATE_NAME", "CARGO_PKG_VERSION"].map(std::env::var_os);
    (package, module.ident.to_string(), EXPANDED.fetch_add(1, Relaxed)).hash(&mut hasher);
    hasher.finish() | 1
}

/// Asks for the next bundle. `bundles` are those that have come, first import first.
pub fn request(
    path: &Path,
    runtime: &Path,
    bundles: &[TokenStream],
    options: TokenStream,
    item: TokenStream,
) -> TokenStream {
    let (callback, bundles) = (callback(path.span()), bundles.iter().rev());
    quote!(#path::#callback! { [#runtime::__private::imported] #({ #bundles })* (#options) #item })
}

/// Takes apart what comes back: the bundles, the options and the item.
pub fn response(tokens: TokenStream) -> (Vec<TokenStream>, TokenStream, TokenStream) {
    let (mut tokens, mut bundles) = (tokens.into_iter(), Vec::new());
    loop {
        match tokens.next() {
            Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => bundles.insert(0, group.stream()),
            Some(TokenTree::Group(options)) => return (bundles, options.stream(), tokens.collect()),
            _ => unreachable!("only `request` makes these calls"),
        }
    }
}

/// The path of an import where its attribute stands. Within a module, users may write it as that module's `use`s do.
pub fn from_outside(written: &Path, module: &Module) -> Path {
    let (path, is_inner) = (names(written), module.has_use_of(&names(written)));
    let expanded = module.expanded(&path);
    match &expanded[..] {
        [first, rest @ ..] if first == "super" && !rest.is_empty() && (is_inner || expanded != path) => {
            syn::parse_quote!(#(#rest)::*)
        }
        [first, ..] if first != "self" && first != "super" && expanded != path => syn::parse_quote!(#(#expanded)::*),
        _ => written.clone(),
    }
}

/// The module, within one that has imports, through which generated code reaches the one at `position`. Whether its
/// path starts with a crate or with a sibling, only rustc knows.
pub fn alias(position: usize, outside: &Path) -> TokenStream {
    let (alias, rest) = (import_alias(position), outside.segments.iter().skip(1));
    let path = match &outside.segments[0].ident.to_string()[..] {
        "self" => quote!(super::super #(::#rest)*),
        "super" => quote!(super::super::#outside),
        _ => outside.to_token_stream(),
    };
    quote!(#[doc(hidden)] #[allow(unused_imports)] pub mod #alias { use super::super::*; pub use #path::*; })
}

/// Gives `module` the imports that `options` name. It is a module itself, or else stands for one function.
pub fn attach(module: &mut Module, options: &Options, bundles: &[TokenStream]) -> Result<()> {
    for (position, (written, bundle)) in options.imports.iter().zip(bundles).enumerate() {
        if bundle.is_empty() {
            return Err(Error::new_spanned(written, "this module is not exported; write `#[fuse(export)]` on it"));
        }
        let (alias, imported) = (import_alias(position), Rc::new(read.parse2(bundle.clone())?));
        let reached_by = if module.name.is_some() { quote!(self::#alias) } else { written.to_token_stream() };
        module.imports.push(Import { written: written.clone(), reached_by, module: imported });
    }
    Ok(())
}

fn read(input: ParseStream) -> Result<Module> {
    let (id, name, runtime) = (input.parse::<LitInt>()?.base10_parse()?, input.parse()?, input.parse::<Group>()?);
    let items: syn::File = syn::parse2(input.parse::<Group>()?.stream())?;
    let runtime = Path::parse_mod_style.parse2(runtime.stream())?;
    let mut module = Module::new(&items.items, &runtime);
    (module.id, module.name, module.is_exported) = (id, Some(name), true);
    while !input.is_empty() {
        let written = Path::parse_mod_style.parse2(input.parse::<Group>()?.stream())?;
        let (imported, reached_by) = (read.parse2(input.parse::<Group>()?.stream())?, TokenStream::new());
        module.imports.push(Import { written, reached_by, module: Rc::new(imported) });
    }
    Ok(module)
}

/// What importers find in a module that is not exported.
pub fn refusal(runtime: &Path) -> TokenStream {
    let callback = callback(Span::call_site());
    quote!(#[doc(hidden)] #[allow(unused_imports)] pub use #runtime::__private::not_exported as #callback;)
}

/// The macro that has the bundle of `module`. `marks` says what has been found out about each of its functions.
pub fn offer(
    module: &Module,
    items: &[Item],
    bundles: &[TokenStream],
    marks: &dyn Fn(Function) -> Option<Mark>,
) -> TokenStream {
    let (Module { id, name, runtime, .. }, items) = (module, items.iter().map(|item| outline(item, module, marks)));
    let paths = module.imports.iter().map(|import| &import.written);
    let (unique, callback) = (format_ident!("__gpu_fuse_export_{id:x}"), callback(Span::call_site()));
    quote! {
        #[doc(hidden)]
        #[macro_export]
        #[allow(non_local_definitions, clippy::crate_in_macro_def)]
        macro_rules! #unique {
            ([$($importer:tt)*] $($rest:tt)*) => {
                $($importer)*! { { #id #name (#runtime) { #(#items)* } #((#paths) { #bundles })* } $($rest)* }
            };
        }
        #[doc(hidden)]
        #[allow(unused_imports)]
        pub use #unique as #callback;
    }
}

/// As much of `item` as an importer needs.
fn outline(item: &Item, module: &Module, marks: &dyn Fn(Function) -> Option<Mark>) -> TokenStream {
    let marked = |function: Option<Function>| function.and_then(marks).map(Mark::attribute);
    match item {
        Item::Fn(syn::ItemFn { vis, sig, block, .. }) => {
            let mark = marked(module.function(&sig.ident));
            quote!(#mark #vis #sig #block)
        }
        Item::Impl(syn::ItemImpl { trait_: None, generics, self_ty, items, .. }) => {
            let method = |item: &ImplItem| {
                let ImplItem::Fn(syn::ImplItemFn { attrs, vis, sig, block, .. }) = item else { return None };
                let is_it = |it: &Function| {
                    it.item.sig.ident == sig.ident
                        && it.method.is_some_and(|it| {
                            it.owner.to_token_stream().to_string() == self_ty.to_token_stream().to_string()
                        })
                };
                let mark = marked(module.all_functions().find(is_it));
                fuse_attribute(attrs).map(|_| quote!(#[fuse] #mark #vis #sig #block))
            };
            let (methods, bounds) = (items.iter().filter_map(method), &generics.where_clause);
            quote!(impl #generics #self_ty #bounds { #(#methods)* })
        }
        Item::Const(syn::ItemConst { ident, ty, expr, .. }) if matches!(**expr, syn::Expr::Lit(_)) => {
            quote!(const #ident: #ty = #expr;)
        }
        Item::Const(syn::ItemConst { ident, ty, .. }) => quote!(const #ident: #ty = ();),
        Item::Struct(_) | Item::Use(_) => item.to_token_stream(),
        Item::Enum(syn::ItemEnum { ident, .. })
        | Item::Union(syn::ItemUnion { ident, .. })
        | Item::Type(syn::ItemType { ident, .. }) => {
            quote!(type #ident = ();)
        }
        Item::Static(syn::ItemStatic { ident, .. })
        | Item::Trait(syn::ItemTrait { ident, .. })
        | Item::Mod(syn::ItemMod { ident, .. }) => {
            quote!(mod #ident {})
        }
        Item::Macro(call) if call.ident.is_none() => quote!(any!();),
        _ => TokenStream::new(),
    }
}
