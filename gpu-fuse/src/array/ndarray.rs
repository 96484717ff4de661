//! Views to and from `ndarray`, with no copy.

use super::header::Header;
use super::reference::ArrayRef;
use super::view::{View, ViewMut};
use crate::device::Device;
use crate::element::Storable;
use crate::error::{Result, error};
use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Axis, Dim, Dimension, RawData, ShapeBuilder, StrideShape};
use std::array;
use std::ptr::NonNull;

type Rank<const R: usize> = Dim<[usize; R]>;

impl<'a, T: Storable, const R: usize> View<'a, T, R>
where
    Rank<R>: Dimension,
{
    /// The same elements as an array on the CPU, whatever their strides.
    ///
    /// # Errors
    ///
    /// As for [`from_raw_parts`](Self::from_raw_parts), whose checks any valid ndarray view passes.
    pub fn from_ndarray(view: ArrayView<'a, T, Rank<R>>) -> Result<Self> {
        let header = header(view.as_ptr().cast_mut(), view.shape(), view.strides())?;
        // SAFETY: these are the elements that `view` borrowed for `'a`.
        Ok(unsafe { Self::new(header) })
    }
}

impl<'a, T: Storable, const R: usize> ViewMut<'a, T, R>
where
    Rank<R>: Dimension,
{
    /// [`View::from_ndarray`], for writing.
    ///
    /// # Errors
    ///
    /// As for that function.
    pub fn from_ndarray(mut view: ArrayViewMut<'a, T, Rank<R>>) -> Result<Self> {
        let header = header(view.as_mut_ptr(), view.shape(), view.strides())?;
        // SAFETY: these are the elements that `view` borrowed mutably for `'a`, which ndarray keeps distinct.
        Ok(unsafe { Self::new(header) })
    }
}

fn header<T, const R: usize>(ptr: *mut T, shape: &[usize], strides: &[isize]) -> Result<Header<T, R>> {
    Header::foreign(&Device::cpu(), ptr, array::from_fn(|axis| shape[axis]), array::from_fn(|axis| strides[axis]))
}

impl<T: Storable, const R: usize> ArrayRef<T, R>
where
    Rank<R>: Dimension,
{
    /// The same elements as an `ndarray` view.
    ///
    /// # Errors
    ///
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) unless they are on the CPU.
    pub fn as_ndarray(&self) -> Result<ArrayView<'_, T, Rank<R>>> {
        // SAFETY: these are the elements that `self` borrows.
        self.ndarray(|layout, lowest| unsafe { ArrayView::from_shape_ptr(layout, lowest) })
    }

    /// [`as_ndarray`](Self::as_ndarray), for writing.
    ///
    /// # Errors
    ///
    /// As for that method.
    pub fn as_ndarray_mut(&mut self) -> Result<ArrayViewMut<'_, T, Rank<R>>> {
        // SAFETY: these are the elements that `self` borrows mutably, and they are distinct.
        self.ndarray(|layout, lowest| unsafe { ArrayViewMut::from_shape_ptr(layout, lowest) })
    }

    /// `view` gets a pointer that is aligned and not null, and from which every step lands on one of the elements.
    fn ndarray<S: RawData>(
        &self,
        view: impl FnOnce(StrideShape<Rank<R>>, *mut T) -> ArrayBase<S, Rank<R>>,
    ) -> Result<ArrayBase<S, Rank<R>>> {
        let Header { shape, strides, device, .. } = &self.header;
        if device.is_cuda() {
            return Err(error!(DeviceMismatch, "ndarray cannot view memory on {device}; call `to_device` first"));
        }
        let (mut extents, mut steps) = (Rank::<R>::zeros(R), Rank::<R>::zeros(R));
        for axis in 0..R {
            extents[axis] = shape[axis];
            steps[axis] = if shape[axis] > 1 { strides[axis].unsigned_abs() } else { 0 };
        }
        if self.is_empty() {
            return Ok(view(extents.into(), NonNull::dangling().as_ptr()));
        }
        // ndarray takes no negative stride, so it is given the lowest address, and those axes are reversed afterwards.
        let backwards = |axis: usize| shape[axis] > 1 && strides[axis] < 0;
        let corner = array::from_fn(|axis| if backwards(axis) { shape[axis] - 1 } else { 0 });
        let mut view = view(extents.strides(steps), self.header.at(corner));
        (0..R).filter(|&axis| backwards(axis)).for_each(|axis| view.invert_axis(Axis(axis)));
        Ok(view)
    }
}
