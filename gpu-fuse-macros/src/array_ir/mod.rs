//! The array IR: what a function computes, as operations on whole arrays. It has no loops over elements, and no
//! Rust syntax.
//!
//! A [`Program`] is a [`Graph`] of pure values, and the control flow that stores them. A [`Builder`] makes one.

#![warn(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod axes;
mod builder;
mod graph;
mod inference;
mod print;
mod program;
mod verify;

pub use axes::Axes;
pub use builder::{Bound, Builder, Column, OpenLoop, Progression, Selection, Selector};
pub use graph::{Collective, Graph, MAX_UNROLLED, Node, Op, Pick, Reading};
pub use program::{
    Check, Commit, DoubleBuffer, Jump, Print, Program, Region, Site, Step, Storage, StorageKind, Window, Write,
};

crate::dag::ids! {
    NodeId "%{}";
    RegionId "r{}";
    StorageId "s{}";
    LoopId "'l{}";
    /// An array of a call: the parameters in order, and then the arrays that it returns.
    OperandId "operand{}";
    /// A number that a call returns to the host.
    ResultId "result{}";
    /// A number that ordinary Rust gives to the program.
    InputId "input{}";
    /// A host value that the program gives to ordinary Rust.
    ExportId "export{}";
    PrintId "print{}";
}
