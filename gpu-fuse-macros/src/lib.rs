//! The compiler behind `gpu_fuse::fuse`. Use it through that crate.
//!
//! A function goes one way: `syntax` → `array_ir` → `passes` → `schedule` → `loop_ir` → `backend` → `expand`. The
//! repository's `docs/architecture.md` follows one through every stage, and has a glossary.

mod array_ir;
mod backend;
mod collectives;
mod contract;
mod dag;
mod expand;
mod formula;
mod hooks;
mod linear;
mod loop_ir;
mod manual;
mod ops;
mod passes;
mod pipeline;
mod schedule;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod types;
mod verdict;

use proc_macro::TokenStream;

#[allow(missing_docs)] // `gpu_fuse` documents it where it exports it.
#[proc_macro_attribute]
pub fn fuse(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(options.into(), item.into()).into()
}

/// Goes on with a `#[fuse]` item, once a module that it imports has added its source.
#[doc(hidden)]
#[proc_macro]
pub fn __imported(tokens: TokenStream) -> TokenStream {
    expand::imported(tokens.into()).into()
}

/// Expands to the module `contract`, so that the runtime compiles the very text that the compiler does.
#[doc(hidden)]
#[proc_macro]
pub fn __contract(_: TokenStream) -> TokenStream {
    concat!("mod contract {\n", include_str!("contract.rs"), "}").parse().expect("this crate has compiled it")
}

/// Expands to a module for each page of the manual that is named.
#[doc(hidden)]
#[proc_macro]
pub fn __manual(names: TokenStream) -> TokenStream {
    manual::modules(names.into()).into()
}
