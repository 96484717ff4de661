//! The CPU back end: what generated kernels call.

mod at;
pub(crate) mod block;
pub(crate) mod cursor;
pub(crate) mod math;
pub(crate) mod memory;
pub(crate) mod reduce;
pub(crate) mod running;
pub(crate) mod simd;
mod stream;
mod strided;
pub(crate) mod sweep;
pub(crate) mod threads;
