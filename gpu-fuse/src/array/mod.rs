//! Arrays and views of them.
//!
//! [`Array`], [`View`] and [`ViewMut`] are each a [`Header`](header::Header) with a different claim on the memory.
//! They all dereference to [`ArrayRef`], which has the methods that they share.

#[cfg(feature = "cudarc-0_19")]
mod cudarc;
mod display;
mod header;
mod layout;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
mod owned;
mod reference;
mod transfer;
mod view;

pub use owned::{Array, Matrix, Scalar, Vector};
pub use reference::ArrayRef;
pub use view::{View, ViewMut};
