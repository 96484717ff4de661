//! The front end: from Rust's syntax to the array IR. Every error that users can cause arises here.
//!
//! A body has two kinds of expression. Those of the language go into a [`Program`](crate::array_ir::Program). Any other
//! is a *host expression*: ordinary Rust, which goes into [`HostCode`] and runs before the launch.

mod builtins;
pub mod contents;
pub mod grouping;
pub mod host;
pub mod limits;
pub mod lookup;
pub mod misleading;
pub mod module;
mod names;
pub mod signature;
mod trace;
mod tree;

pub use host::HostCode;
pub use module::{Function, Module};
pub use names::{Namer, mentions};
pub use signature::Signature;
pub use trace::{
    Definition, Failure, Instance, Outcome, REPORTED, Role, Traced, is_stand_in, role, trace, trace_definition,
};
