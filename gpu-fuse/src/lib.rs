//! One call, one kernel.

mod array;
mod copy;
mod cpu;
mod cuda;
mod device;
mod element;
mod error;
mod lock;
mod number;
mod stats;

pub use array::{Array, ArrayRef, Matrix, Scalar, Vector, View, ViewMut};
#[cfg(feature = "cudarc-0_19")]
pub use array::{CudarcBuffer, CudarcView};
pub use device::Device;
pub use element::{Element, Float};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use stats::Stats;

/// What the macro's expansions and the `doctor` example need. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::cuda::diagnose;
}
