//! The CPU's kernel: the plan's sweeps, a *block* of lanes at a time.
//!
//! Cheap operations become plain loops over slices, which LLVM vectorises. Gathers, reductions and costly functions are
//! calls into the runtime, which is compiled once.

mod outline;
mod print;

use crate::loop_ir::{Layout, Plan};

/// The Rust item `unsafe fn __kernel`.
pub fn cpu(plan: &Plan, layout: &Layout) -> String {
    print::print(plan, layout, &outline::outline(plan))
}
