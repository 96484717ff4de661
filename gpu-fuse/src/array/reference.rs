//! The type that every array and view dereferences to.

use super::header::Header;
use crate::device::Device;
use crate::element::Storable;
use std::ptr;

/// The elements of an array of rank `R`, however they are owned and laid out.
///
/// It is to [`Array`](crate::Array), [`View`](crate::View) and [`ViewMut`](crate::ViewMut) what `[T]` is to `Vec<T>`.
/// Like a slice it is unsized, so a `&mut ArrayRef` can change the elements but not which elements they are:
///
/// ```compile_fail,E0277
/// fn exchange(a: &mut gpu_fuse::ArrayRef<f32, 1>, b: &mut gpu_fuse::ArrayRef<f32, 1>) {
///     std::mem::swap(a, b);
/// }
/// ```
#[repr(C)]
pub struct ArrayRef<T, const R: usize> {
    pub(super) header: Header<T, R>,
    unsized_tail: [()],
}

impl<T, const R: usize> ArrayRef<T, R> {
    /// # Safety
    ///
    /// The header's elements may be read for as long as it is borrowed.
    #[inline]
    pub(super) unsafe fn new(header: &Header<T, R>) -> &Self {
        // SAFETY: `Self` is a header followed by no bytes.
        unsafe { &*(ptr::slice_from_raw_parts(header, 0) as *const Self) }
    }

    /// # Safety
    ///
    /// The header's elements are distinct, and nothing else uses them for as long as it is borrowed.
    #[inline]
    pub(super) unsafe fn new_mut(header: &mut Header<T, R>) -> &mut Self {
        // SAFETY: `Self` is a header followed by no bytes.
        unsafe { &mut *(ptr::slice_from_raw_parts_mut(header, 0) as *mut Self) }
    }
}

impl<T: Storable, const R: usize> ArrayRef<T, R> {
    /// The shape and the strides, whatever the rank.
    #[inline]
    pub(crate) fn layout(&self) -> (&[usize], &[isize]) {
        (&self.header.shape, &self.header.strides)
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> [usize; R] {
        self.header.shape
    }

    /// The distance between neighbours along each axis, in elements. It can be negative or zero.
    #[inline]
    pub fn strides(&self) -> [isize; R] {
        self.header.strides
    }

    /// The number of elements, over all axes.
    #[inline]
    pub fn len(&self) -> usize {
        self.header.len()
    }

    /// Whether some extent is zero.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where the elements are.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.header.device
    }

    /// The address of the element whose indices are all zero, in the device's memory.
    ///
    /// On a GPU, use it only in order with [`Device::raw_stream`]. If the array is empty, it may be null or dangle.
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.header.ptr
    }

    /// [`as_ptr`](Self::as_ptr), for writing.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.header.ptr
    }

    /// The elements, if they are on the CPU, in row-major order and with no gaps.
    pub fn as_slice(&self) -> Option<&[T]> {
        if self.device().is_cuda() || !self.header.is_dense() {
            None
        } else if self.is_empty() {
            Some(&[])
        } else {
            // SAFETY: these are exactly the elements that `self` borrows.
            Some(unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len()) })
        }
    }
}
