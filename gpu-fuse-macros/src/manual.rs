//! Turns the manual's Markdown files into modules of the runtime's rustdoc. It is no part of the compiler.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use std::path::Path;
use syn::parse::Parser;
use syn::punctuated::Punctuated;

/// A module for each name, whose documentation is that page.
pub fn modules(names: TokenStream) -> TokenStream {
    let names = Punctuated::<Ident, syn::Token![,]>::parse_terminated.parse2(names).expect("a list of names");
    let files = Vec::from_iter(names.iter().map(|name| format!("{}.md", name.to_string().replace('_', "-"))));
    // `docs` is a link, which `cargo package` follows. A checkout on Windows may have no links.
    let package = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets this");
    let link = Path::new(&package).join("docs");
    let folder = if link.is_dir() { link } else { Path::new(&package).join("../docs") };
    let pages = files.iter().map(|file| {
        let text = std::fs::read_to_string(folder.join(file));
        for_rustdoc(&text.unwrap_or_else(|error| panic!("cannot read the manual's {file}: {error}")), &files)
    });
    let names = names.iter();
    quote!(#(#[doc = #pages] pub mod #names {})*)
}

/// Points links to `pages` at their modules. Any other file is not in the rustdoc, so its path is given in words.
fn for_rustdoc(mut markdown: &str, pages: &[String]) -> String {
    let mut text = String::new();
    while let Some((before, after)) = markdown.split_once("](")
        && let Some((target, rest)) = after.split_once(')')
    {
        let (file, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
        let is_file = file.contains(['.', '/']) && !file.contains([':', ' ']);
        if pages.iter().any(|page| page == file) {
            let module = file.trim_end_matches(".md").replace('-', "_");
            text += &format!("{before}](crate::manual::{module}{anchor})");
        } else if is_file && let Some((before, label)) = before.rsplit_once('[') {
            let path = file.strip_prefix("../").map_or(format!("docs/{file}"), String::from);
            let label = if label.contains(&path) { label.into() } else { format!("{label} (`{path}`)") };
            text += &format!("{}{label}", before.trim_end_matches('!'));
        } else {
            text += &format!("{before}]({target})");
        }
        markdown = rest;
    }
    text + markdown
}

#[cfg(test)]
mod tests {
    #[test]
    fn links_lead_to_modules_or_become_paths() {
        for (markdown, expected) in [
            ("[a](coming-from.md#nan), [b](#here).", "[a](crate::manual::coming_from#nan), [b](#here)."),
            ("See [the kernel](../examples/cg/kernel.rs).", "See the kernel (`examples/cg/kernel.rs`)."),
            ("[`examples/gpt`](../examples/gpt) has", "`examples/gpt` has"),
            ("![Times](chart.svg) [c](testing.md#a)", "Times (`docs/chart.svg`) c (`docs/testing.md`)"),
            ("`f(x)[1](v)` [d](https://example.org/a.md)", "`f(x)[1](v)` [d](https://example.org/a.md)"),
        ] {
            assert_eq!(super::for_rustdoc(markdown, &["coming-from.md".into()]), expected);
        }
    }
}
