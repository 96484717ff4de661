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
use crate::array_ir::{ExportId, InputId, OperandId};
use crate::types::{GenericId, Ty};
use index_vec::IndexVec;
use proc_macro2::{Ident, Span, TokenStream};
use std::collections::{BTreeMap, BTreeSet};

crate::dag::ids! {
    LocalId "local{}";
    /// An element type of a call of an imported function.
    TypeId "type{}";
}

#[derive(Default)]
pub struct HostCode {
    pub locals: IndexVec<LocalId, Local>,
    pub body: Vec<Statement>,
    /// The type of each input, or of the numbers in its column.
    pub inputs: IndexVec<InputId, Ty>,
    pub exports: IndexVec<ExportId, Ty>,
    pub types: IndexVec<TypeId, Ty>,
    /// The inputs that are read once for each element of a list.
    pub columns: BTreeMap<InputId, Column>,
    /// The input that is the address of the argument table.
    pub table: Option<InputId>,
    /// Where each array parameter of the program comes from.
    pub operands: IndexVec<OperandId, Source>,
    /// The extents that the arrays of a list are taken to have if it is empty: an operand, an axis and the extent.
    pub if_empty: Vec<(OperandId, usize, ExportId)>,
    pub returned: Returned,
    /// The generic types that have no name and are negated, which rustc must check to be signed.
    pub negated: BTreeSet<GenericId>,
    /// Those that a function on bits is given, which stay as narrow as they are.
    pub unwidened: BTreeSet<GenericId>,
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
    /// Its expression is a field, which may be an array of a struct that the macro cannot see.
    pub is_field: bool,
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
    Let {
        local: LocalId,
        ty: Option<TokenStream>,
        exports: Vec<ExportId>,
        value: TokenStream,
    },
    /// Reads a local as a number, and has rustc check its type.
    Read {
        input: InputId,
        local: LocalId,
    },
    /// Reads back an export that host code may have changed. `place` has the type that the number is computed in.
    ReadBack {
        input: InputId,
        place: TokenStream,
    },
    /// Reads a field of a parameter, through the runtime.
    Field {
        input: InputId,
        path: FieldPath,
        read: FieldRead,
    },
    /// A block, at whose end its locals are dropped as Rust would drop them, but for those that are `escaping`.
    Block {
        escaping: Vec<LocalId>,
        body: Vec<Statement>,
    },
    /// Runs `body` for each `element` of a `list`.
    Each {
        element: Ident,
        list: TokenStream,
        body: Vec<Statement>,
    },
    Call(ImportedCall),
}

impl Statement {
    /// It, and all the statements within it.
    pub fn walk(&self) -> Vec<&Statement> {
        let (Statement::Block { body, .. } | Statement::Each { body, .. }) = self else { return vec![self] };
        [self].into_iter().chain(body.iter().flat_map(Statement::walk)).collect()
    }

    /// Whether it only reads a field, which is the importer's to do.
    pub fn is_field(&self) -> bool {
        matches!(self, Statement::Field { .. })
    }
}

/// A call of the function that runs an imported function's host code, where that is written.
pub struct ImportedCall {
    pub function: TokenStream,
    /// They name `exports`.
    pub arguments: Vec<TokenStream>,
    pub exports: Vec<ExportId>,
    /// What its element parameters stand for.
    pub types: Vec<TypeId>,
    /// The [`crossings`] of its host code, as this call has traced it.
    pub crossings: Vec<Crossing>,
}

/// A number that passes between host code and the program.
#[derive(Clone, Copy)]
pub enum Crossing {
    Input(InputId),
    Export(ExportId),
}

/// The numbers that `body` reads and is given, in order. An exported function and its importers each trace the same
/// source, and so agree on that order.
pub fn crossings(body: &[Statement]) -> Vec<Crossing> {
    let given = |exports: &[ExportId]| Vec::from_iter(exports.iter().copied().map(Crossing::Export));
    let own = |statement: &Statement| match statement {
        Statement::Let { exports, .. } => given(exports),
        Statement::Read { input, .. } | Statement::ReadBack { input, .. } => vec![Crossing::Input(*input)],
        Statement::Field { .. } => Vec::new(),
        Statement::Block { body, .. } | Statement::Each { body, .. } => crossings(body),
        Statement::Call(call) => [given(&call.exports), call.crossings.clone()].concat(),
    };
    body.iter().flat_map(own).collect()
}

/// The numbers that host code has read for the elements of a list.
pub struct Column {
    /// For messages.
    pub name: String,
    /// How many there are. The input is where they begin in the argument table.
    pub length: ExportId,
    /// They must be equal instead, and the input is their value.
    pub must_agree: bool,
}

/// The way from a parameter to one of its fields, as the runtime's `Path` has it.
#[derive(Clone, PartialEq)]
pub struct FieldPath {
    pub param: LocalId,
    /// The parameter's `Holder::ID`.
    pub id: u64,
    /// The position of each field and element on the way. `None` is each element of a list.
    pub steps: Vec<Option<usize>>,
    /// For messages.
    pub name: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FieldRead {
    Number,
    /// The number, which all the elements of a list must agree on.
    Agreed,
    /// Puts the numbers of a list's elements in the argument table, and gives where they begin.
    Column,
    Length,
    /// The key of a `Random`.
    Key,
}

pub enum Source {
    /// An array that is a parameter itself.
    Parameter,
    /// If it is a column of a list, the input `offsets` is where those begin in the argument table.
    Field { path: FieldPath, rank: usize, is_writable: bool, offsets: Option<InputId> },
}

/// How the function's result is put together.
pub enum Returned {
    /// The next array that the program returns. Its rank may be a `const` parameter.
    Array(Option<Ident>),
    /// The next number, or the next two.
    Number,
    Complex,
    Tuple(Vec<Returned>),
    List(Vec<Returned>),
    /// The path of a struct, and its fields.
    Struct(TokenStream, Vec<Returned>),
    Rust(TokenStream),
}

impl Default for Returned {
    fn default() -> Self {
        Returned::Tuple(Vec::new())
    }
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
