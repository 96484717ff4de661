//! Copies within one device.

use crate::array::{Array, ArrayRef};
use crate::element::Element;
use crate::error::{Result, error};

impl<T: Element, const R: usize> ArrayRef<T, R> {
    /// A dense copy on the same device.
    pub fn to_array(&self) -> Result<Array<T, R>> {
        let mut copy = Array::zeros(self.device(), self.shape())?;
        copy.assign(self)?;
        Ok(copy)
    }

    /// Overwrites the elements with those of `other`, which has the same shape and device.
    pub fn assign(&mut self, other: &ArrayRef<T, R>) -> Result<()> {
        if self.device() != other.device() {
            return Err(error!(DeviceMismatch, "cannot assign from {} to {}", other.device(), self.device()));
        }
        if self.shape() != other.shape() {
            return Err(error!(ShapeMismatch, "cannot assign {:?} to {:?}", other.shape(), self.shape()));
        }
        indices(self.shape()).try_for_each(|index| self.set(index, other.get(index)?))
    }

    /// Overwrites every element with `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        indices(self.shape()).try_for_each(|index| self.set(index, value))
    }
}

fn indices<const R: usize>(shape: [usize; R]) -> impl Iterator<Item = [usize; R]> {
    (0..shape.iter().product())
        .map(move |flat: usize| std::array::from_fn(|k| flat / shape[k + 1..].iter().product::<usize>() % shape[k]))
}
