//! The loop IR: how a kernel computes, as scalar expressions over loop indices, with explicit loads and stores. Both
//! back ends print it.
//!
//! Its expressions are a [`Graph`]. The code that runs them has two forms. At first it is loose [`Tasks`], each a store
//! or a reduction. Once those have been ordered and fused, it is a [`Plan`]: a tree of statements.

#![warn(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod describe;
mod graph;
mod indices;
mod measures;
mod memory;
mod overlap;
mod plan;
mod print;
mod stmt;
mod tasks;
mod verify;

pub use describe::describe;
pub use graph::{Collective, Expr, Fold, Graph, Label, Load, Op, Origin, Variable};
pub use indices::{IndexSet, LoopIndex};
pub use memory::{Affine, Buffer, Memory, Oversize, Subscript, Term};
pub use overlap::Turns;
pub use plan::{Access, Domain, Interface, Layout, Plan};
pub use stmt::{Stmt, Sweep, Touch, escapes, has_loop, walk};
pub use tasks::{Phase, PhaseKind, RegionCode, Store, Task, Tasks, Work};

crate::dag::ids! {
    ExprId "v{}";
    VariableId "x{}";
    BufferId "b{}";
    SubscriptId "subscript{}";
    SpaceId "space{}";
    DomainId "d{}";
    AccessId "a{}";
    TaskId "t{}";
    OriginId "origin{}";
}
