//! The passes from the array IR to itself. `pipeline.rs` has their order.

#![warn(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod dead_commits;
mod double_buffer;
mod simplify;
mod sizes;
mod store;

pub use dead_commits::remove_dead_commits;
pub use double_buffer::double_buffer;
pub use simplify::simplify;
pub use sizes::Sizes;
pub use store::store;
