//! What the attribute expands to. A fused function keeps its name and parameters, and gets a body that launches it.

mod exports;
mod function;
mod holders;
mod instances;
mod launcher;
mod module;
mod options;

use crate::syntax::{Module, Namer, grouping, limits, misleading};
use options::Options;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use syn::{Error, Item, ItemFn, Path};

/// The variable that names the function whose passes are to be shown.
const DUMP: &str = "GPU_FUSE_DUMP";

/// What holds for all the functions under one attribute.
struct Context {
    /// The path of the runtime's crate.
    runtime: Path,
    namer: Namer,
    /// Why none of them can be compiled.
    refusal: Option<Error>,
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    with_bundles(Vec::new(), options, item)
}

/// Goes on with an item whose import has called back.
pub fn imported(tokens: TokenStream) -> TokenStream {
    let (bundles, options, item) = exports::response(tokens);
    with_bundles(bundles, options, item)
}

/// `bundles` are those of the imports that have called back so far.
fn with_bundles(bundles: Vec<TokenStream>, written_options: TokenStream, written: TokenStream) -> TokenStream {
    let (options, bad_option) = Options::parse(written_options.clone());
    let (item, too_large) = limits::prune(written.clone());
    let (namer, refusal) =
        (Namer::avoiding(quote!(#item #written_options)), too_large.or_else(|| misleading::power(item.clone())));
    let item = match syn::parse2(grouping::make_explicit(item)) {
        Ok(item @ (Item::Fn(_) | Item::Mod(syn::ItemMod { content: Some(_), .. }))) => item,
        Ok(other) => {
            let error =
                Error::new(Span::call_site(), "`#[fuse]` goes on a function with a body, or on a `mod` of them");
            return [error.into_compile_error(), other.into_token_stream()].into_iter().collect();
        }
        Err(error) => return error.into_compile_error(),
    };
    let items = if let Item::Mod(syn::ItemMod { content: Some((_, items)), .. }) = &item { &items[..] } else { &[] };
    let mut module = Module::new(items, &options.runtime);
    if let Some(import) = options.imports.get(bundles.len()) {
        return exports::request(
            &exports::from_outside(import, &module),
            &options.runtime,
            &bundles,
            written_options,
            written,
        );
    }
    if let Item::Mod(written) = &item {
        (module.id, module.name, module.is_exported) =
            (exports::new_id(written), Some(written.ident.clone()), options.export.is_some());
    }
    let refusal = refusal.or(exports::attach(&mut module, &options, &bundles).err());
    let (context, misplaced) =
        (Context { namer, runtime: options.runtime.clone(), refusal }, misplaced(&options, &item));
    let expanded = match item {
        Item::Mod(written) => module::expand(written, &module, &bundles, &context),
        Item::Fn(kernel) => standalone(&kernel, &module, &context, misplaced.is_some()),
        _ => unreachable!("any other item has been refused"),
    };
    let mistake = bad_option.or(misplaced).map(Error::into_compile_error);
    quote!(#mistake #expanded)
}

fn misplaced(options: &Options, item: &Item) -> Option<Error> {
    let inline =
        options.inline.map(|span| Error::new(span, "`inline` goes on a function or a method within a `#[fuse] mod`"));
    let export = options.export.filter(|_| matches!(item, Item::Fn(_)));
    inline.or(export
        .map(|span| Error::new(span, "`export` goes on a module; put this function in a `#[fuse(export)] pub mod`")))
}

/// A function that has `#[fuse]` of its own. One whose attribute `is_wrong` gets no further error.
fn standalone(kernel: &ItemFn, module: &Module, context: &Context, is_wrong: bool) -> TokenStream {
    let function = crate::syntax::Function { module, item: kernel, method: None };
    let reported = || Err(Error::new(Span::call_site(), crate::syntax::REPORTED));
    let body = if is_wrong { reported() } else { context.body(function, &mut BTreeSet::new()) };
    function::with_body(kernel, &context.runtime, body)
}
