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
//! The [`manual`] has the [language's reference](manual::language) and the guides. In the API, start from [`Device`] for
//! where a function runs, [`Array`] and [`ArrayRef`] for the data, and [`explain()`] to see what a call did.
// A module that needs `unsafe` must say so where it is declared, which keeps that layer thin and easy to find.
#![deny(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

// The layers, lowest first. Each imports only from those before it, as `tests/layers.rs` checks.
// `missing_docs` is allowed where what is public is only for generated code.

// What the compiler and the runtime agree on: the module `contract`.
gpu_fuse_macros::__contract!();

// Foundations.
mod error;
#[allow(missing_docs, unsafe_code)]
mod lanes;
mod lock;
mod simd;
mod stats;

// Numbers: their operations, their functions and reductions on the CPU, and the types that arrays hold.
mod number;

#[allow(missing_docs)]
mod pair;
mod random;

mod math;
mod reduce;

mod element;

// A kernel's plan and arguments, and the two back ends that run it.
#[allow(missing_docs)]
mod kernel;

#[allow(missing_docs)]
mod cpu;
mod cuda;

// Devices, and the arrays on them.
mod device;
mod explain;

#[warn(unnameable_types)]
mod array;

// Calls of fused functions, and what is built on those.
#[allow(missing_docs, clippy::missing_errors_doc)]
mod call;
#[allow(unsafe_code, clippy::missing_errors_doc)]
mod probe;

#[allow(unsafe_code)]
mod copy;

// The repository's own package runs the pages' code, with the dependencies that it needs.
#[cfg(all(doc, not(doctest)))]
pub mod manual;

pub use array::{Array, ArrayRef, ElementIndex, Matrix, Scalar, Vector, View, ViewMut};
pub use device::Device;
pub use element::{Element, Float, Storable};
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
/// Bodies have Rust's operators and float functions, reductions, views, gathers and scatters, sorts, matrix products,
/// loops and closures, none of which needs importing. [`manual::language`] is the reference.
///
/// | Option | Means |
/// | --- | --- |
/// | `export` | On a module: other fused code can import it. |
/// | `import(paths)` | The exported modules whose functions and structs this one uses. |
/// | `inline` | Within a fused module: this function or method is only ever inlined, so it may take any rank, or a closure. |
/// | `crate = new_name` | The name of this crate, if the dependency is renamed. |
///
/// # Errors
///
/// A call fails if its arrays' shapes or devices do not agree, if an index, a division or an assertion fails, or if
/// memory or the GPU does. [The reference](manual::language#errors) says which of these a GPU reports later.
pub use gpu_fuse_macros::fuse;
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use random::Random;
pub use stats::Stats;

/// What generated code and the `gpu-fuse` command need. None of it is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::array::Array;
    pub use crate::call::compare::{Compared, Numbers, Others};
    pub use crate::call::fields::{
        Anything, Arrays, AsSuspect, EACH, Holder, OnlyInlined, Path, Visit, is_no_array, still_borrowed, visit_number,
    };
    pub use crate::call::host::{
        Compute, Count, Extents, Leaf, Signed, describe, negated, number, one_type, result, same_type, typed,
    };
    pub use crate::call::isolation::{
        Found, NoMethod, NotCallable, fallback, has_no_such_method, is_fallback, is_not_callable, no_fallback, shield,
    };
    pub use crate::call::lists::{Gathered, Table, agreed};
    pub use crate::call::{Call, FusedFunction, Operand};
    pub use crate::contract::{AccessWords, Collective, DomainKind, DomainWords, OnChip, Problem};
    pub use crate::cpu::blocks::Blocks;
    pub use crate::cpu::collectives::*;
    pub use crate::cpu::columns::Turn;
    pub use crate::cpu::cursor::Cursor;
    pub use crate::cpu::draws::*;
    pub use crate::cpu::groups::{GROUP, count_down, join_group};
    pub use crate::cpu::masks::{Stretch, is_whole, mask};
    pub use crate::cpu::panel::{Along, Panel, Terms};
    pub use crate::cpu::pieces::Pieces;
    pub use crate::cpu::reused::Reused;
    pub use crate::cpu::rolled::Roll;
    pub use crate::cpu::sweep::{Accumulators, Span, moved_extents};
    pub use crate::cpu::tall::Tall;
    pub use crate::cpu::terms::{STEPS, Way};
    pub use crate::cpu::tiles::{fold_terms, reduce_terms};
    pub use crate::cpu::versions::{MovingChoice, PLAIN, Tiles, choose_version, goes_along_rows};
    pub use crate::cuda::{TUNABLES, Tunable, diagnose};
    pub use crate::element::Element;
    pub use crate::element::Stored;
    pub use crate::kernel::Arguments;
    pub use crate::kernel::log::logged;
    pub use crate::kernel::plan::{
        Access, CopyOf, Dim, Domain, Memory, Order, Oversize, Plan, Print, ScratchArray, Site, Size, Use, Workspace,
    };
    pub use crate::lanes::{AllLanes, LaneBuffer, bounded, disguised, exactly, filled, splat, zero, zeros};
    pub use crate::number::{Bits, Integer, Number, Real, Value};
    pub use crate::pair::Pair;
    pub use crate::probe::Probe;
    pub use crate::random::{advance, key};
    pub use crate::reduce::table::*;
    pub use crate::reduce::{LaneReducer, Monoid, Reducer};
    pub use crate::simd::Isa;
    pub use crate::{
        __isolated as isolated, __no_array as no_array, __not_exported as not_exported, __track as track,
        __versions as versions,
    };
    pub use gpu_fuse_macros::__imported as imported;
    pub use half::{bf16, f16};
    pub use num_complex::Complex;
    pub use std::hint::black_box;
    pub use std::marker::PhantomData;
    pub use std::mem::MaybeUninit;
    pub use std::option::Option::{None, Some};
    pub use std::primitive::{bool, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, usize};
    pub use std::vec::Vec;
}
