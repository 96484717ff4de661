//! Arrays and views of them.
//!
//! [`Array`], [`View`] and [`ViewMut`] are each a [`Header`](header::Header) with a different claim on the memory.
//! They all dereference to [`ArrayRef`], which has the methods that they share.

// Safe code.
mod display;
mod layout;

// The types that vouch for a pointer.
#[allow(unsafe_code)]
#[cfg(feature = "cudarc-0_19")]
mod cudarc;
#[allow(unsafe_code)]
mod header;
#[allow(unsafe_code)]
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
#[allow(unsafe_code)]
mod owned;
#[allow(unsafe_code)]
mod reference;
#[allow(unsafe_code)]
mod transfer;
#[allow(unsafe_code)]
mod view;

pub use owned::{Array, Matrix, Scalar, Vector};
pub use reference::ArrayRef;
pub use transfer::ElementIndex;
pub use view::{View, ViewMut};
