//! Fused code against what it replaces, on the device at hand: `cargo bench --bench fusion`.
//!
//! Each time is that of one call and a wait for the device. Rivals must agree on their result before they are timed.
//! The run ends with tables of the medians, which it also saves as `target/criterion/fusion.md`.
//! `GPU_FUSE_BENCH_QUICK=1` shrinks every size, and `-- --test` runs each benchmark once.

#[path = "../../examples/common/mod.rs"]
mod common;
mod harness;
mod loops;
mod models;
mod ops;
mod report;
mod scalars;

fn main() -> common::Outcome {
    let mut suite = harness::Suite::new()?;
    scalars::bench(&mut suite)?;
    models::bench(&mut suite)?;
    loops::bench(&mut suite)?;
    suite.finish()
}
