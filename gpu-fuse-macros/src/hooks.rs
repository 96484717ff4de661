//! Lets the differential fuzzer see inside the kernels that it compiles. Only the `verify` feature has this.
//!
//! `GPU_FUSE_HOOKS` names a module with two items. The CPU's kernels call `count(operations: usize)` as they work, and
//! `STRIP_ELEMENTS` replaces the device's own figure, so that small arrays have several strips.

pub fn module() -> Option<String> {
    std::env::var("GPU_FUSE_HOOKS").ok().filter(|_| cfg!(feature = "verify"))
}
