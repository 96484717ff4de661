//! What the attribute expands to. A fused function keeps its name and parameters, and gets a body that launches it.

mod function;
mod launcher;
mod module;

use crate::pipeline::{self, Watcher};
use crate::syntax::{self, Module, Namer, Signature, grouping, limits, misleading};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use std::fmt::Display;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Error, Item, ItemFn, Path, Result};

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
    let mut runtime = syn::parse_quote!(::gpu_fuse);
    let bad_option = parse_options(options, &mut runtime).err().map(Error::into_compile_error);
    let (item, too_large) = limits::prune(item);
    let refusal = too_large.or_else(|| misleading::power(item.clone()));
    let context = Context { namer: Namer::avoiding(quote!(#item #runtime)), runtime, refusal };
    let expanded = match syn::parse2(grouping::make_explicit(item)) {
        Ok(Item::Fn(kernel)) => context.kernel(&kernel, &Module::default(), &mut BTreeSet::new()),
        Ok(Item::Mod(module)) if module.content.is_some() => module::expand(module, &context),
        Ok(other) => {
            let error =
                Error::new(Span::call_site(), "`#[fuse]` goes on a function with a body, or on a `mod` of them");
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

impl Context {
    /// The function that replaces `kernel`. The functions of `module` that its host code names are added to `named`.
    fn kernel(&self, kernel: &ItemFn, module: &Module, named: &mut BTreeSet<Ident>) -> TokenStream {
        function::with_body(kernel, &self.runtime, self.body(kernel, module, named))
    }

    fn body(&self, kernel: &ItemFn, module: &Module, named: &mut BTreeSet<Ident>) -> Result<TokenStream> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let signature = Signature::parse(&kernel.sig)?;
        signature.check_kernel(&kernel.sig)?;
        [kernel].into_iter().chain(&module.functions).try_for_each(|it| misleading::conditional_code(&it.block))?;
        let (program, host) = syntax::trace(kernel, &signature, module, &self.namer, &self.runtime)?;
        named.extend(host.functions.iter().cloned());

        let name = kernel.sig.ident.unraw().to_string();
        let is_dumped = std::env::var(DUMP).is_ok_and(|wanted| wanted == name);
        let mut show = |pass: &str, made: &dyn Display| {
            if is_dumped {
                eprintln!("// {name}, after {pass}\n{made}");
            }
        };
        let kernels =
            pipeline::compile(program, Watcher { verifies: is_dumped || cfg!(feature = "verify"), show: &mut show });
        limits::check_arguments(kernels[0].layout.words, &kernel.sig.ident)?;
        Ok(launcher::launcher(&signature, host, &kernels, self))
    }
}
