//! What stands within `#[fuse(..)]`.

use proc_macro2::{Span, TokenStream};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Meta, Path, Result, Token};

pub struct Options {
    /// The path of the runtime's crate.
    pub runtime: Path,
    pub export: Option<Span>,
    pub inline: Option<Span>,
    pub imports: Vec<Path>,
}

impl Options {
    /// After a mistake, they are those that came before it.
    pub fn parse(tokens: TokenStream) -> (Options, Option<Error>) {
        let mut options =
            Options { runtime: syn::parse_quote!(::gpu_fuse), export: None, inline: None, imports: Vec::new() };
        let parser = syn::meta::parser(|option| {
            match &option.path.get_ident().map(ToString::to_string).unwrap_or_default()[..] {
                "crate" => options.runtime = option.value()?.call(Path::parse_mod_style)?,
                "export" => options.export = Some(option.path.span()),
                "inline" => options.inline = Some(option.path.span()),
                "import" if option.input.peek(syn::token::Paren) => {
                    let paths;
                    syn::parenthesized!(paths in option.input);
                    options
                        .imports
                        .extend(Punctuated::<_, Token![,]>::parse_terminated_with(&paths, Path::parse_mod_style)?);
                }
                _ => return Err(option.error("the options are `export`, `import(paths)`, `inline` and `crate = path`")),
            }
            Ok(())
        });
        let mistake = parser.parse2(tokens).err();
        (options, mistake)
    }
}

/// Whether the `#[fuse]` of a function within a fused module says `inline`.
pub fn is_inline(attribute: &Attribute) -> Result<bool> {
    let Meta::List(list) = &attribute.meta else { return Ok(false) };
    let (options, mistake) = Options::parse(list.tokens.clone());
    mistake.map_or(Ok(()), Err)?;
    match options.export.or(options.imports.first().map(Spanned::span)) {
        Some(span) => Err(Error::new(span, "within a `#[fuse] mod`, `export` and `import` go on the module")),
        None => Ok(options.inline.is_some()),
    }
}
