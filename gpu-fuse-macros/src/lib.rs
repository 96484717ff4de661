//! The compiler behind `gpu_fuse::fuse`. Use it through that crate.
//!
//! Data flows one way: syntax → `trace` → `simplify` → `plan` → `emit`.

mod emit;
mod graph;
mod limits;
mod misleading;
mod ops;
mod plan;
mod program;
mod signature;
mod simplify;
#[cfg(test)]
mod tests;
mod trace;
mod types;

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use signature::Signature;
use syn::parse::Parser;
use syn::{Error, Item, ItemFn, ItemMod, Path, Result, Visibility};

#[allow(missing_docs)] // `gpu_fuse` documents it where it exports it.
#[proc_macro_attribute]
pub fn fuse(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(options.into(), item.into()).into()
}

fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut runtime = syn::parse_quote!(::gpu_fuse);
    let bad_option = parse_options(options, &mut runtime).err().map(Error::into_compile_error);
    let (item, too_large) = limits::prune(item);
    let refusal = too_large.or_else(|| misleading::power(item.clone()));
    let expanded = match syn::parse2(item) {
        Ok(Item::Fn(function)) => {
            emit::function(&function, &runtime, refusal.map_or_else(|| compile(&function, &[], &runtime), Err))
        }
        Ok(Item::Mod(module)) if module.content.is_some() => expand_module(module, &runtime, refusal),
        Ok(other) => {
            let error = Error::new(
                proc_macro2::Span::call_site(),
                "`#[fuse]` goes on a function with a body, or on a `mod` of them",
            );
            [error.into_compile_error(), other.into_token_stream()].into_iter().collect()
        }
        Err(error) => error.into_compile_error(),
    };
    quote!(#bad_option #expanded)
}

fn parse_options(options: TokenStream, runtime: &mut Path) -> Result<()> {
    let parser = syn::meta::parser(|option| {
        if !option.path.is_ident("crate") {
            return Err(option.error("the only option is `crate = path`"));
        }
        *runtime = option.value()?.call(Path::parse_mod_style)?;
        Ok(())
    });
    parser.parse2(options)
}

/// The `pub` functions become kernels. The others exist only to be inlined.
fn expand_module(mut module: ItemMod, runtime: &Path, refusal: Option<Error>) -> TokenStream {
    let items = &mut module.content.as_mut().expect("it has a body").1;
    let functions: Vec<_> =
        items.iter().filter_map(|item| if let Item::Fn(it) = item { Some(it.clone()) } else { None }).collect();
    let is_called =
        |name: &Ident| functions.iter().any(|it| it.sig.ident != *name && mentions(it.block.to_token_stream(), name));
    for item in items {
        match item {
            // One that nothing calls leaves its name, for rustc to say so: its author may have forgotten `pub`.
            Item::Fn(ItemFn { vis: Visibility::Inherited, attrs, sig: syn::Signature { ident, .. }, .. }) => {
                *item = Item::Verbatim(if is_called(ident) {
                    quote!()
                } else {
                    quote_spanned!(ident.span()=> #(#attrs)* fn #ident() {})
                });
            }
            Item::Fn(function) => {
                let body = refusal.clone().map_or_else(|| compile(function, &functions, runtime), Err);
                *item = Item::Verbatim(emit::function(function, runtime, body));
            }
            // An import may be there for the signature of a function that is gone.
            Item::Use(import) => import.attrs.push(syn::parse_quote!(#[allow(unused_imports)])),
            _ => {}
        }
    }
    module.into_token_stream()
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        token => matches!(token, TokenTree::Ident(own) if own == *name),
    })
}

/// The new body of `function`.
fn compile(function: &ItemFn, siblings: &[ItemFn], runtime: &Path) -> Result<TokenStream> {
    let signature = Signature::parse(&function.sig)?;
    signature.check_kernel(&function.sig)?;
    std::iter::once(function).chain(siblings).try_for_each(|it| misleading::conditional_code(&it.block))?;
    let (program, leaves) = trace::trace(function, &signature, siblings)?;
    let (program, kernel) = limits::with_deep_stack(|| {
        let program = simplify::simplify(program);
        let kernel = emit::kernel(&program, &plan::plan(&program));
        (program, kernel)
    });
    limits::check_arguments(kernel.words, &function.sig.ident)?;
    Ok(emit::host(&signature, &program, &leaves, &kernel, runtime))
}
