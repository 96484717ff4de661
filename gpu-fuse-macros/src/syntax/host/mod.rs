//! The ordinary Rust of a fused function, which runs on the host before the launch.
//!
//! The tracer meets host expressions one at a time, in the order that Rust would evaluate them, also within the
//! closures and helpers that it inlines. Each becomes a `let` of one *local*: a variable of the generated function.
//! Numbers cross between the two worlds as the program's *inputs* and *exports*:
//!
//! ```text
//! let n = x.len() + 1;        let __e0 = …;                                   an export
//! x * schedule(n)             let value0 = { let n = __e0; schedule(n) };     a local
//!                             let __i0 = number(&value0);                     an input
//! ```

mod free_names;
mod survey;

pub use free_names::{FreeNames, Mention, Usage};
pub use survey::{Effect, Survey};

use super::Namer;
use crate::array_ir::{ExportId, InputId};
use crate::types::{GenericId, Ty};
use index_vec::IndexVec;
use proc_macro2::{Ident, Span, TokenStream};
use std::collections::BTreeSet;

crate::dag::ids! {
    LocalId "local{}";
}

#[derive(Default)]
pub struct HostCode {
    pub locals: IndexVec<LocalId, Local>,
    pub body: Vec<Statement>,
    pub inputs: IndexVec<InputId, Ty>,
    /// The generic types that have no name and are negated, which rustc must check to be signed.
    pub negated: BTreeSet<GenericId>,
    /// The variables that the statements' tokens declare under names that the user has not written.
    pub invented: BTreeSet<String>,
    /// The functions of the module that the statements name, which must therefore exist as ordinary Rust.
    pub functions: BTreeSet<Ident>,
}

pub struct Local {
    /// A kernel's parameter has its own. Any other local gets one when code first refers to it.
    pub name: Option<Ident>,
    /// The first and the last token of its expression.
    pub spans: [Span; 2],
    pub declaration: Declaration,
}

/// How a local is declared.
#[derive(Clone, Copy, PartialEq)]
pub enum Declaration {
    /// It is a parameter of the kernel.
    Parameter,
    Mutable,
    Immutable,
    /// Its expression is a statement, and so must have no value.
    Unit,
}

pub enum Statement {
    /// `value` names `exports`.
    Let { local: LocalId, ty: Option<TokenStream>, exports: Vec<ExportId>, value: TokenStream },
    /// Reads a local as a number, and has rustc check its type.
    Read { input: InputId, local: LocalId },
    /// Reads back an export that host code may have changed. `place` has the type that the number is computed in.
    ReadBack { input: InputId, place: TokenStream },
    /// A block, at whose end its locals are dropped as Rust would drop them, but for those that are `escaping`.
    Block { escaping: Vec<LocalId>, body: Vec<Statement> },
}

/// The variable that holds an export.
pub fn export_name(export: ExportId, namer: &Namer) -> Ident {
    namer.ident(format!("__e{export}"))
}

/// What generated code calls the runtime's hidden module.
pub fn runtime_name(namer: &Namer) -> Ident {
    namer.ident("__fuse")
}

/// `name` as a variable that the user's own tokens can neither see nor hide, whatever they are spelt.
pub fn hygienic(name: &Ident, at: Span) -> Ident {
    let mut name = name.clone();
    name.set_span(Span::mixed_site().located_at(at));
    name
}

impl HostCode {
    /// A variable whose name the user has not written.
    pub fn invent(&mut self, at: Span, namer: &Namer) -> Ident {
        let name = namer.ident(format!("value{}", self.invented.len()));
        self.invented.insert(name.to_string());
        hygienic(&name, at)
    }
}
