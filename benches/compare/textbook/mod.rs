//! Textbook algorithms that need moving slices, scatters, sorts or matrix products, beside plain Rust loops that are
//! written as those of `kernels` are.

pub mod examples;
pub mod factors;
pub mod products;
pub mod scatters;
pub mod sorting;
