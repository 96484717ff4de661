//! The passes that take the array IR to the loop IR, and then improve that. `pipeline.rs` has their order.

#![warn(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod accesses;
mod arguments;
mod barriers;
mod branch;
mod checks;
mod columns;
mod fuse;
mod idle_stores;
mod interchange;
mod lower;
mod needs;
mod nest;
mod on_chip;
mod prune;
mod repeated;
mod replicate;
mod reuse;
mod scratch;
mod solo;
mod strips;

pub use accesses::find_accesses;
pub use arguments::lay_out_arguments;
pub use barriers::place_barriers;
pub use branch::branch;
pub use checks::relax_checks;
pub use columns::store_by_columns;
pub use fuse::fuse;
pub use idle_stores::skip_idle_stores;
pub use interchange::{interchange, join_rows, split_into_rows};
pub use lower::lower;
pub use nest::nest;
pub use on_chip::keep_on_chip;
pub use prune::prune;
pub use repeated::store_repeated;
pub use replicate::replicate_tables;
pub use reuse::reuse_within_rows;
pub use scratch::reuse_scratch;
pub use solo::solo;
pub use strips::store_in_strips;
