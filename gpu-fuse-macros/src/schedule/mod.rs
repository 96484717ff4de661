//! The passes that take the array IR to the loop IR, and then improve that. `pipeline.rs` has their order.

#![warn(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod accesses;
mod arguments;
mod barriers;
mod branch;
mod fuse;
mod interchange;
mod lower;
mod needs;
mod nest;
mod on_chip;
mod prune;
mod repeated;
mod reuse;
mod scratch;

pub use accesses::find_accesses;
pub use arguments::lay_out_arguments;
pub use barriers::place_barriers;
pub use branch::branch;
pub use fuse::fuse;
pub use interchange::interchange;
pub use lower::lower;
pub use nest::nest;
pub use on_chip::keep_on_chip;
pub use prune::prune;
pub use repeated::store_repeated;
pub use reuse::reuse_within_rows;
pub use scratch::reuse_scratch;
