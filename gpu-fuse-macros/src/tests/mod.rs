//! The compiler's own tests. What compiled functions compute is tested in the repository's `tests/`.

mod builder;
mod front_end;
mod snapshots;
mod tables;
mod verifiers;

use crate::array_ir::Program;
use crate::pipeline::{self, Compiled, Watcher};
use crate::syntax::{self, HostCode, Instance, Module, Namer, Signature};
use quote::ToTokens;
use std::fmt::Display;

/// Traces the last function of `source`, which may call the others.
fn trace(source: &str) -> syn::Result<(Program, HostCode)> {
    let file = syn::parse_file(source)?;
    let (module, namer) =
        (Module::new(&file.items, &syn::parse_quote!(::gpu_fuse)), Namer::avoiding(file.to_token_stream()));
    let kernel = module.all_functions().last().expect("there is a function");
    let traced = syntax::trace(kernel, &Signature::parse(kernel, &[])?, &Instance::default(), &namer);
    let traced = traced.map_err(|failure| failure.error)?;
    Ok((traced.program, traced.host))
}

/// Compiles and verifies `program`. Also returns the name of each pass that ran, with what it made.
fn compile(program: Program) -> (Compiled, Vec<(&'static str, String)>) {
    let mut stages = Vec::new();
    let mut show = |pass, made: &dyn Display| stages.push((pass, made.to_string()));
    let compiled = pipeline::compile(program, Watcher { verifies: true, show: &mut show }).remove(0);
    (compiled, stages)
}
