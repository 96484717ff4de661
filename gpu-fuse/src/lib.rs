//! One call, one kernel: [`macro@fuse`] turns a function of array expressions into a single CUDA kernel, whose
//! scalars stay on the chip. The same function runs, with SIMD and threads, on the CPU.
//!
//! ```
//! use gpu_fuse::{Device, Vector, fuse};
//!
//! #[fuse]
//! fn project(a: &Vector<f32>, b: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>) -> Vector<f32> {
//!     dot(a, b) * c + d
//! }
//!
//! let device = Device::auto()?;
//! let v = Vector::from_slice(&device, &[1.0, 2.0, 3.0])?;
//! assert_eq!(project(&v, &v, &v, &v)?.get(2)?, 45.0);
//! # Ok::<(), gpu_fuse::Error>(())
//! ```
//!
//! Start from [`macro@fuse`] for the language, [`Device`] for where it runs, [`Array`] and [`ArrayRef`] for the data,
//! and [`explain`] to see what a call did.

mod array;
#[allow(missing_docs)] // What is public here is only for generated code.
mod call;
mod copy;
#[allow(missing_docs)] // The same.
mod cpu;
mod cuda;
mod device;
mod element;
mod error;
mod explain;
mod lock;
mod number;
mod stats;

pub use array::{Array, ArrayRef, Matrix, Scalar, Vector, View, ViewMut};
pub use device::Device;
pub use element::{Element, Float};
pub use error::{Error, Result};
pub use explain::{Kernel, Report, explain};
/// Compiles a function of array expressions, or each `pub fn` of a module, into one kernel.
///
/// Array parameters become `&`[`ArrayRef`], so that arrays and views both pass, and the return type is wrapped in
/// [`Result`]. A call launches once, and waits for the device only if it returns a host value such as `f32`.
///
/// ```
/// use gpu_fuse::{Device, Matrix, fuse};
///
/// #[fuse]
/// fn softmax(x: &Matrix<f32>) -> Matrix<f32> {
///     let e = exp(x - x.max_keepdim(1));
///     e / e.sum_keepdim(1)
/// }
///
/// let x = Matrix::from_shape(&Device::auto()?, [2, 2], &[0.0, 0.0, 5.0, f32::NEG_INFINITY])?;
/// assert_eq!(softmax(&x)?.to_vec()?, [0.5, 0.5, 1.0, 0.0]);
/// # Ok::<(), gpu_fuse::Error>(())
/// ```
///
/// Bodies have Rust's operators and float functions, reductions, views, gathers, loops and closures, none of which
/// needs importing. `docs/language.md` in the repository is the reference. If the dependency is renamed, write
/// `#[fuse(crate = new_name)]`.
pub use gpu_fuse_macros::fuse;
pub use half::{bf16, f16};
pub use stats::Stats;

/// What generated code and the `gpu-fuse` command need. None of it is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::__each as each;
    pub use crate::array::Array;
    pub use crate::call::host::{Compute, Extents, Leaf, describe, negated, number, result, typed};
    pub use crate::call::plan::{Class, Dim, Holding, Memory, Plan, Role, Scratch, Site, Size, Use};
    pub use crate::call::{Call, Frame, Operand, Problem};
    pub use crate::cpu::block::{Buffer, Remembered, filled, splat, zero};
    pub use crate::cpu::reduce::{ArgMax, ArgMin, Deviation, Lanes, Max, Min, Norm, Prod, Reducer, Sum, SumExp};
    pub use crate::cpu::running::Segments;
    pub use crate::cpu::simd::Isa;
    pub use crate::cuda::{Kernels, Probe, TUNABLES, Tunable, diagnose};
    pub use crate::element::Stored;
    pub use crate::number::{Bits, Integer, Number, Real, Value};
    pub use half::{bf16, f16};
    pub use std::marker::PhantomData;
    pub use std::mem::MaybeUninit;
    pub use std::option::Option::{None, Some};
    pub use std::primitive::{bool, f32, f64, i32, i64, u8, u32, u64, usize};
}
