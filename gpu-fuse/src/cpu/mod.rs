//! The CPU back end.

pub(crate) mod math;
pub(crate) mod memory;
pub(crate) mod reduce;
pub(crate) mod simd;
pub(crate) mod threads;
