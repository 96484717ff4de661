//! Borrowed arrays, and the methods that make them.

use super::header::Header;
use super::reference::ArrayRef;
use crate::device::Device;
use crate::element::Storable;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, RangeBounds};

/// Elements borrowed for reading, with any strides. Making one copies nothing and never touches the device.
///
/// Its view methods keep the lifetime `'a`, so they chain:
///
/// ```
/// use gpu_fuse::{Device, Matrix};
///
/// let m = Matrix::from_shape(&Device::auto()?, [3, 2], &[1, 2, 3, 4, 5, 6])?;
/// let v = m.t().row(0)?.slice(1..)?;
/// assert_eq!(v.to_vec()?, [3, 5]);
/// # Ok::<(), gpu_fuse::Error>(())
/// ```
#[derive(Clone)]
pub struct View<'a, T, const R: usize> {
    header: Header<T, R>,
    elements: PhantomData<&'a T>,
}

/// Elements borrowed for writing, with any strides.
///
/// Its `_mut` methods consume it, so that they chain. To keep it for later, reborrow with `(*v)`:
///
/// ```
/// use gpu_fuse::{Device, Matrix};
///
/// let mut m = Matrix::<i32>::zeros(&Device::auto()?, [2, 3])?;
/// let mut v = m.t_mut().slice_mut(1..)?;
/// (*v).row_mut(0)?.fill(1)?;
/// (*v).row_mut(1)?.fill(2)?;
/// assert_eq!(m.to_vec()?, [0, 1, 2, 0, 1, 2]);
/// # Ok::<(), gpu_fuse::Error>(())
/// ```
pub struct ViewMut<'a, T, const R: usize> {
    header: Header<T, R>,
    elements: PhantomData<&'a mut T>,
}

impl<'a, T: Storable, const R: usize> View<'a, T, R> {
    /// # Safety
    ///
    /// The elements may be read, and do not change, for `'a`.
    pub(super) unsafe fn new(header: Header<T, R>) -> Self {
        Self { header, elements: PhantomData }
    }

    /// Views `data`, in row-major order, as an array on the CPU.
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] unless `data` has as many elements as the shape.
    pub fn from_host(shape: [usize; R], data: &'a [T]) -> Result<Self> {
        let header = Header::covering(&Device::cpu(), data.as_ptr().cast_mut(), data.len(), shape)?;
        // SAFETY: these are exactly the elements of `data`.
        Ok(unsafe { Self::new(header) })
    }

    /// Views memory that belongs to another library. `ptr` is the element whose indices are all zero, and strides
    /// count elements.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if there are elements and `ptr` is null or not aligned, and
    /// [`Error::OutOfMemory`] if their size passes `isize::MAX` bytes.
    ///
    /// # Safety
    ///
    /// Every element is a valid `T` in memory that `device` can read, and is neither written nor freed during `'a`.
    /// On a GPU that holds in the order of the device's stream: earlier writes are ordered before it, and later
    /// writes and the freeing come after the work that was queued with this view.
    pub unsafe fn from_raw_parts(
        device: &Device,
        ptr: *const T,
        shape: [usize; R],
        strides: [isize; R],
    ) -> Result<Self> {
        let header = Header::foreign(device, ptr.cast_mut(), shape, strides)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::new(header) })
    }

    /// [`ArrayRef::broadcast_to`], keeping the lifetime.
    ///
    /// # Errors
    ///
    /// As for that method.
    pub fn broadcast_to<const Q: usize>(&self, shape: [usize; Q]) -> Result<View<'a, T, Q>> {
        let header = self.header.broadcast_to(shape)?;
        // SAFETY: these are elements that `self` borrows for `'a`.
        Ok(unsafe { View::new(header) })
    }
}

impl<'a, T: Storable, const R: usize> ViewMut<'a, T, R> {
    /// # Safety
    ///
    /// The elements are distinct and may be written, and nothing else uses them for `'a`.
    pub(super) unsafe fn new(header: Header<T, R>) -> Self {
        Self { header, elements: PhantomData }
    }

    /// Views `data`, in row-major order, as an array on the CPU.
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] unless `data` has as many elements as the shape.
    pub fn from_host(shape: [usize; R], data: &'a mut [T]) -> Result<Self> {
        let header = Header::covering(&Device::cpu(), data.as_mut_ptr(), data.len(), shape)?;
        // SAFETY: these are exactly the elements of `data`.
        Ok(unsafe { Self::new(header) })
    }

    /// [`View::from_raw_parts`], for writing.
    ///
    /// # Errors
    ///
    /// As for that function.
    ///
    /// # Safety
    ///
    /// As for that function. The memory is also writable, nothing else reads it during `'a`, and no two indices
    /// have the same address.
    pub unsafe fn from_raw_parts(device: &Device, ptr: *mut T, shape: [usize; R], strides: [isize; R]) -> Result<Self> {
        let header = Header::foreign(device, ptr, shape, strides)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::new(header) })
    }
}

impl<T: Storable, const R: usize> ArrayRef<T, R> {
    /// Repeats the elements to fill `shape`. Axes are aligned on the last; new ones and those of extent 1 stretch.
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if an extent is neither 1 nor that of `shape`, or `shape` has too
    /// few axes.
    pub fn broadcast_to<const Q: usize>(&self, shape: [usize; Q]) -> Result<View<'_, T, Q>> {
        let header = self.header.broadcast_to(shape)?;
        // SAFETY: these are elements of `self`, which stays borrowed.
        Ok(unsafe { View::new(header) })
    }
}

/// What a view method returns.
macro_rules! returned {
    (View, $view:ty) => { $view };
    (Result, $view:ty) => { Result<$view> };
    (Pair, $view:ty) => { Result<($view, $view)> };
}

/// Turns the headers that a layout function returns into views.
macro_rules! wrap {
    ($kind:ident, $new:path, $made:expr) => {{
        // SAFETY: a layout function gives some of the elements of `self`, whose borrow the new view takes over. Those
        // here keep distinct elements distinct, and the two of a pair have none in common.
        let new = |header| unsafe { $new(header) };
        wrap!(@ $kind, new, $made)
    }};
    (@ View, $new:ident, $made:expr) => {
        $new($made)
    };
    (@ Result, $new:ident, $made:expr) => {
        $made.map($new)
    };
    (@ Pair, $new:ident, $made:expr) => {
        $made.map(|(first, second)| ($new(first), $new(second)))
    };
}

/// Offers each layout function in four forms: shared and mutable, from a reference and from a view.
macro_rules! views {
    ($(impl<$(const $R:ident)?> for rank $rank:tt {$(
        $(#[$doc:meta])*
        fn $name:ident, $name_mut:ident $(<const $Q:ident>)? ($($arg:ident: $type:ty),*) -> $kind:ident<$out:tt>
        $(, or $errors:literal)?;
    )*})*) => {$(
        impl<T: Storable $(, const $R: usize)?> ArrayRef<T, $rank> {$(
            $(#[$doc])*
            $(#[doc = concat!("\n# Errors\n\n", $errors)])?
            pub fn $name $(<const $Q: usize>)? (&self $(, $arg: $type)*) -> returned!($kind, View<'_, T, $out>) {
                wrap!($kind, View::new, self.header.$name($($arg),*))
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), for writing.")]
            $(#[doc = concat!("\n# Errors\n\n", $errors)])?
            pub fn $name_mut $(<const $Q: usize>)? (&mut self $(, $arg: $type)*) -> returned!($kind, ViewMut<'_, T, $out>) {
                wrap!($kind, ViewMut::new, self.header.$name($($arg),*))
            }
        )*}

        impl<'a, T: Storable $(, const $R: usize)?> View<'a, T, $rank> {$(
            #[doc = concat!("[`ArrayRef::", stringify!($name), "`], keeping the lifetime.")]
            $(#[doc = concat!("\n# Errors\n\n", $errors)])?
            pub fn $name $(<const $Q: usize>)? (&self $(, $arg: $type)*) -> returned!($kind, View<'a, T, $out>) {
                wrap!($kind, View::new, self.header.$name($($arg),*))
            }
        )*}

        impl<'a, T: Storable $(, const $R: usize)?> ViewMut<'a, T, $rank> {$(
            #[doc = concat!("[`ArrayRef::", stringify!($name_mut), "`], consuming the view to keep the lifetime.")]
            $(#[doc = concat!("\n# Errors\n\n", $errors)])?
            pub fn $name_mut $(<const $Q: usize>)? (self $(, $arg: $type)*) -> returned!($kind, ViewMut<'a, T, $out>) {
                wrap!($kind, ViewMut::new, self.header.$name($($arg),*))
            }
        )*}
    )*};
}

views! {
    impl<const R> for rank R {
        /// A range of the first axis. See [`slice_axis`](Self::slice_axis).
        fn slice, slice_mut(range: impl RangeBounds<usize>) -> Result<R>,
            or "[`Error::OutOfBounds`] if a bound is past the extent.";
        /// A range of one axis. One that starts after it ends is empty.
        fn slice_axis, slice_axis_mut(axis: usize, range: impl RangeBounds<usize>) -> Result<R>,
            or "[`Error::OutOfBounds`] if a bound is past the extent, and [`Error::InvalidArgument`] for a bad axis.";
        /// Every `step`th element along an axis, starting with the first.
        fn step_axis, step_axis_mut(axis: usize, step: usize) -> Result<R>,
            or "[`Error::InvalidArgument`] if there is no such axis, or `step` is 0.";
        /// The same elements with one axis reversed.
        fn flip, flip_mut(axis: usize) -> Result<R>,
            or "[`Error::InvalidArgument`] if there is no such axis.";
        /// What lies before `index` along an axis, and the rest.
        fn split_at, split_at_mut(axis: usize, index: usize) -> Pair<R>,
            or "[`Error::OutOfBounds`] if `index` is past the extent, and [`Error::InvalidArgument`] for a bad axis.";
        /// The transpose: the axes in reverse order.
        fn t, t_mut() -> View<R>;
        /// The view whose axis `k` is this array's axis `axes[k]`.
        fn permute, permute_mut(axes: [usize; R]) -> Result<R>,
            or "[`Error::InvalidArgument`] unless `axes` has each axis once.";
        /// The same elements, in the same row-major order, with another shape.
        fn reshape, reshape_mut<const Q>(shape: [usize; Q]) -> Result<Q>,
            or "[`Error::ShapeMismatch`] for another number of elements, and [`Error::InvalidArgument`] if it needs a copy.";
    }

    impl<> for rank 2 {
        /// One row of a matrix.
        fn row, row_mut(index: usize) -> Result<1>,
            or "[`Error::OutOfBounds`] if there is no such row.";
        /// One column of a matrix.
        fn column, column_mut(index: usize) -> Result<1>,
            or "[`Error::OutOfBounds`] if there is no such column.";
        /// The main diagonal of a matrix, which need not be square.
        fn diag, diag_mut() -> View<1>;
    }
}

impl<T, const R: usize> Deref for View<'_, T, R> {
    type Target = ArrayRef<T, R>;

    #[inline]
    fn deref(&self) -> &ArrayRef<T, R> {
        // SAFETY: the view borrows its elements for longer than it is borrowed itself.
        unsafe { ArrayRef::new(&self.header) }
    }
}

impl<T, const R: usize> Deref for ViewMut<'_, T, R> {
    type Target = ArrayRef<T, R>;

    #[inline]
    fn deref(&self) -> &ArrayRef<T, R> {
        // SAFETY: the view borrows its elements for longer than it is borrowed itself.
        unsafe { ArrayRef::new(&self.header) }
    }
}

impl<T, const R: usize> DerefMut for ViewMut<'_, T, R> {
    #[inline]
    fn deref_mut(&mut self) -> &mut ArrayRef<T, R> {
        // SAFETY: the view alone has its elements, which are distinct, and it is borrowed mutably.
        unsafe { ArrayRef::new_mut(&mut self.header) }
    }
}
