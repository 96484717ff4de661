//! Collectives: the operations whose results each depend on many values.
//!
//! A kernel gives a collective's function a [`Job`], which has two closures: one computes values, and one uses results.
//! The function asks for whichever values it likes, from any thread, and gives each result once. Both are numbered in
//! row-major order. How it cuts the results into tasks depends on the shapes alone, so the number of threads changes no
//! bit of a total that they feed.
//!
//! # Safety
//!
//! Every function here that takes cursors asks one promise: its job, cursors and measures are those that the compiler
//! has printed for it. The cursors then reach the arrays that the contract's `Collective` describes, and no other
//! thread writes those meanwhile. A workspace is the function's alone, and its stride is its size in bytes.
#![allow(clippy::missing_safety_doc)]

mod job;
mod product;
mod reshape;
mod scan;
mod scatter;
mod search;
mod segments;
mod sort;
mod workspace;

pub use job::{Job, Next, Take, collect};
pub use product::multiply;
pub use reshape::reshape;
pub use scan::{scan_axis, scan_vector};
pub use scatter::{Last, scatter, scatter_rows};
pub use search::search;
pub use segments::sum_segments;
pub use sort::{argsort, sort, top_k};
