//! Views of candle's memory: what each kind of device must offer, and the CPU's side of that.

use super::layout::Fitted;
use candle_core::{CpuStorage, Error, Layout, Result, Storage, WithDType};
use gpu_fuse::{ArrayRef, Device, View, ViewMut};
use std::ops::{Deref, DerefMut};

#[cfg(feature = "cuda")]
use super::cuda::OnGpu;
// Without CUDA, nothing more is asked of an element.
#[cfg(not(feature = "cuda"))]
use std::marker::Sized as OnGpu;

/// A type that both libraries can hold.
pub trait Element: gpu_fuse::Element + WithDType + OnGpu {}
impl<T: gpu_fuse::Element + WithDType + OnGpu> Element for T {}

/// candle's storage for one kind of device.
pub trait Memory: Sized {
    /// New memory, before it is a tensor's.
    type Buffer<T: Element>;

    /// The memory in `storage`, if it is of this kind.
    fn of(storage: &Storage) -> Option<&Self>;

    /// Views the elements that `layout` picks.
    fn view<T: Element, const R: usize>(&self, layout: &Layout) -> Result<impl Deref<Target = ArrayRef<T, R>>>;

    /// Room for `len` elements on the same device, for a kernel to fill.
    fn allocate<T: Element>(&self, len: usize) -> Result<Self::Buffer<T>>;

    /// Views all of a buffer, in row-major order.
    fn view_mut<T: Element, const R: usize>(
        buffer: &mut Self::Buffer<T>,
        shape: [usize; R],
    ) -> Result<impl DerefMut<Target = ArrayRef<T, R>>>;

    /// Hands a buffer that has been filled to candle.
    fn finish<T: Element>(&self, buffer: Self::Buffer<T>) -> Self;
}

impl Memory for CpuStorage {
    type Buffer<T: Element> = Vec<T>;

    fn of(storage: &Storage) -> Option<&Self> {
        if let Storage::Cpu(memory) = storage { Some(memory) } else { None }
    }

    fn view<T: Element, const R: usize>(&self, layout: &Layout) -> Result<impl Deref<Target = ArrayRef<T, R>>> {
        let elements = self.as_slice::<T>()?;
        let Fitted { start, shape, strides } = Fitted::within(layout, elements.len())?;
        // SAFETY: the layout stays within `elements`, which the result borrows.
        unsafe { View::from_raw_parts(&Device::cpu(), elements[start..].as_ptr(), shape, strides) }.map_err(Error::wrap)
    }

    fn allocate<T: Element>(&self, len: usize) -> Result<Vec<T>> {
        Ok(vec![T::default(); len])
    }

    fn view_mut<T: Element, const R: usize>(
        buffer: &mut Vec<T>,
        shape: [usize; R],
    ) -> Result<impl DerefMut<Target = ArrayRef<T, R>>> {
        ViewMut::from_host(shape, buffer).map_err(Error::wrap)
    }

    fn finish<T: Element>(&self, buffer: Vec<T>) -> Self {
        T::to_cpu_storage_owned(buffer)
    }
}
