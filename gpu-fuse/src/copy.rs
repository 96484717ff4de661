//! Copies within one device. They are fused functions themselves, of the highest rank, to which any array is a view.

use crate::array::{Array, ArrayRef};
use crate::call::MAX_RANK;
use crate::element::Element;
use crate::error::{Result, error};
use crate::fuse;

#[fuse(crate = crate)]
fn assign<T: Element>(to: &mut ArrayRef<T, 6>, from: &ArrayRef<T, 6>) {
    *to = from;
}

#[fuse(crate = crate)]
fn fill<T: Element>(to: &mut ArrayRef<T, 6>, value: T) {
    *to = value;
}

/// `shape`, after enough axes of extent 1.
fn padded<const R: usize>(shape: [usize; R]) -> [usize; MAX_RANK] {
    std::array::from_fn(|axis| (axis + R).checked_sub(MAX_RANK).map_or(1, |own| shape[own]))
}

impl<T: Element, const R: usize> ArrayRef<T, R> {
    /// A dense copy on the same device.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory), if there is no room for it.
    pub fn to_array(&self) -> Result<Array<T, R>> {
        // SAFETY: `assign` writes every element and reads none, or else the copy is dropped.
        let mut copy = unsafe { Array::uninit(self.device(), self.shape()) }?;
        copy.assign(self)?;
        Ok(copy)
    }

    /// Overwrites the elements with those of `other`.
    ///
    /// # Errors
    ///
    /// If `other` has another shape or is on another device.
    pub fn assign(&mut self, other: &ArrayRef<T, R>) -> Result<()> {
        let (shape, device) = (self.shape(), self.device());
        if device != other.device() {
            return Err(error!(
                DeviceMismatch,
                "cannot assign from {} to {device}; use `to_device` first",
                other.device()
            ));
        }
        if shape != other.shape() {
            return Err(error!(
                ShapeMismatch,
                "cannot assign {:?} to {shape:?}; slice it or use `broadcast_to`",
                other.shape()
            ));
        }
        assign(&mut *self.reshape_mut(padded(shape))?, &*other.reshape(padded(shape))?)
    }

    /// Overwrites every element with `value`.
    ///
    /// # Errors
    ///
    /// If the kernel cannot be launched.
    pub fn fill(&mut self, value: T) -> Result<()> {
        let shape = padded(self.shape());
        fill(&mut *self.reshape_mut(shape)?, value)
    }
}
