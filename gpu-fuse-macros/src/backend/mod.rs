//! The back ends, which turn a [`Plan`] into code.
//!
//! Each works in two steps. It first makes an *outline*: the plan's statements, with every choice that is particular to
//! its machine written in. Its printer then turns the outline into text, and chooses nothing.
//!
//! The text holds only what is particular to the function. Sweeps, reductions, barriers, threads and SIMD are written
//! once, by hand, in the runtime.

#![warn(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod collective;
mod cpu;
mod cuda;
mod lanes;
pub mod rust;
mod tables;

pub use cpu::cpu;
pub use cuda::cuda;
pub use tables::{Tables, tables};

use crate::loop_ir::{Buffer, ExprId, Graph};
use crate::types::Ty;

/// The type of arithmetic on `ty`, which Rust and the CUDA header spell alike.
fn computed(ty: Ty) -> String {
    if ty.is_complex() {
        format!("Pair<{}>", computed(ty.real()))
    } else if let Ty::Generic(_) = ty {
        format!("Compute<{ty}>")
    } else {
        ty.computed().to_string()
    }
}

/// The type of a buffer's elements in memory.
fn element(buffer: &Buffer) -> String {
    if buffer.memory.is_unrounded() { computed(buffer.ty) } else { buffer.ty.to_string() }
}

/// The type that accumulates a fold, which Rust and the CUDA header spell alike.
fn accumulator(graph: &Graph, id: ExprId) -> String {
    let fold = graph[id].op.as_fold().expect("a collective has no accumulator");
    format!("{}<{}>", fold.reducer.row().accumulator, computed(graph[fold.value].ty))
}

/// Joins `items`, of which there is at least one, into a balanced tree of pairs. A list of pairs would be as deep as
/// it is long, and soon pass the depth to which rustc and NVRTC follow a type.
fn balanced(items: &[String], pair: &impl Fn(String, String) -> String) -> String {
    if let [item] = items {
        return item.clone();
    }
    let (first, second) = halves(items);
    pair(balanced(first, pair), balanced(second, pair))
}

/// Where a balanced tree divides `items`.
fn halves<T>(items: &[T]) -> (&[T], &[T]) {
    items.split_at(items.len() / 2)
}
