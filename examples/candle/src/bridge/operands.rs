//! The tensors that a kernel reads, and those that it fills.

use super::layout::Fitted;
use super::memory::{Element, Memory};
use candle_core::{Error, Layout, Result, Shape, Storage};
use gpu_fuse::ArrayRef;
use std::ops::{Deref, DerefMut};

/// A tensor as candle hands it to a custom operation.
pub struct Input<'a, M>(pub(super) &'a M, pub(super) &'a Layout);

impl<'a, M: Memory> Input<'a, M> {
    /// Takes what `Tensor::storage_and_layout` gives.
    pub fn new((storage, layout): &'a (impl Deref<Target = Storage>, &'a Layout)) -> Result<Self> {
        Ok(Input(M::of(storage).ok_or_else(|| Error::msg("the tensors are on different devices"))?, layout))
    }

    /// The elements, where they lie. An error names the parameter.
    pub fn view<T: Element, const R: usize>(&self, name: &str) -> Result<impl Deref<Target = ArrayRef<T, R>>> {
        self.0.view(self.1).map_err(|error| error.context(format!("the parameter `{name}`")))
    }

    /// Room for a result on the same device.
    pub fn output<T: Element>(&self, shape: &Shape) -> Result<Output<'a, M, T>> {
        Ok(Output { beside: self.0, buffer: self.0.allocate(shape.elem_count())?, shape: shape.clone() })
    }

    /// Room for this tensor's gradient.
    pub fn gradient<T: Element>(&self) -> Result<Output<'a, M, T>> {
        self.output(self.1.shape())
    }
}

/// Memory from candle's allocator, which a kernel fills and a tensor then takes over.
pub struct Output<'a, M: Memory, T: Element> {
    beside: &'a M,
    buffer: M::Buffer<T>,
    shape: Shape,
}

impl<M: Memory, T: Element> Output<'_, M, T> {
    /// The elements, for the kernel.
    pub fn view_mut<const R: usize>(&mut self) -> Result<impl DerefMut<Target = ArrayRef<T, R>>> {
        let Fitted { shape, .. } = Fitted::within(&Layout::contiguous(&self.shape), self.shape.elem_count())?;
        M::view_mut(&mut self.buffer, shape)
    }

    /// The storage of the new tensor.
    pub fn finish(self) -> M {
        self.beside.finish(self.buffer)
    }
}
