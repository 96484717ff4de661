//! One call, one kernel.

mod cpu;
mod element;
mod number;

pub use element::{Element, Float};
pub use half::{bf16, f16};
