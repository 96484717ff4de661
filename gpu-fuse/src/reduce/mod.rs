//! Reductions on the CPU. `docs/accuracy.md` says how each stays accurate.
//!
//! A reducer is written once, generically, as an implementation of [`Reducer`]. `table.rs` lists them.

mod fold;
mod order;
#[allow(unsafe_code)]
mod reducer;
mod runs;
mod scan;
mod spread;
mod sum;
pub mod table;

pub use reducer::{LaneReducer, Monoid, Reducer};
pub use runs::{Offsets, is_regular, sum_runs};
pub use scan::Carry;
pub use table::*;

#[cfg(test)]
mod tests;
