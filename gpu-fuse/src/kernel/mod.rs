//! A kernel as both back ends see it: the compiler's [`Plan`](plan::Plan), and the [`Arguments`] of one launch.
//!
//! Addresses are only numbers here. Nothing in this layer reads or writes through one.

mod arguments;
mod budget;
pub(crate) mod log;
pub(crate) mod plan;
pub(crate) mod problem;
mod scratch;
pub(crate) mod workspace;

pub use arguments::Arguments;
pub(crate) use arguments::{NARROW, Operands, Placement};
