//! The passes from the array IR to itself. `pipeline.rs` has their order.

#![warn(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod costs;
mod dead_commits;
mod differentiate;
mod double_buffer;
mod in_place;
mod simplify;
mod sizes;
mod store;

pub use costs::Costs;
pub use dead_commits::remove_dead_commits;
pub use differentiate::{Refusal, check_gradients, differentiate};
pub use double_buffer::double_buffer;
pub use in_place::write_in_place;
pub use simplify::simplify;
pub use sizes::Sizes;
pub use store::store;

/// How freely a plan spends memory and arguments to save work.
#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    /// It stores whatever would otherwise be computed many times, even if that is larger than any array. A call uses
    /// such a plan only within a budget.
    Generous,
    /// It stores nothing that is larger than any array.
    Frugal,
    /// It stores and unrolls only what it must. This is for a function whose arguments would not fit otherwise.
    Compact,
}
