//! Where an array's elements are.

use crate::contract::MAX_RANK;
use crate::device::Device;
use crate::error::{Error, Result, error};

/// Element `index` is at `ptr + sum(index * strides)`, in the memory of `device`.
///
/// The extents, ignoring zeros, multiply to at most `isize::MAX` bytes. The pointer of an empty array means nothing.
#[derive(Clone)]
pub(super) struct Header<T, const R: usize> {
    pub(super) ptr: *mut T,
    pub(super) shape: [usize; R],
    pub(super) strides: [isize; R],
    pub(super) device: Device,
}

// SAFETY: the types that hold a header own or borrow its elements as a `Vec` or a slice would.
unsafe impl<T: Send + Sync, const R: usize> Send for Header<T, R> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync, const R: usize> Sync for Header<T, R> {}

impl<T, const R: usize> Header<T, R> {
    /// A row-major header. Every shape that a caller supplies is checked here.
    #[inline]
    pub(super) fn dense(device: &Device, ptr: *mut T, shape: [usize; R]) -> Result<Self> {
        const { assert!(R <= MAX_RANK, "an array has at most 6 axes") };
        let mut strides = [0; R];
        let mut count = 1usize;
        for axis in (0..R).rev() {
            strides[axis] = count as isize;
            count = count.saturating_mul(shape[axis].max(1));
        }
        if count > isize::MAX as usize / size_of::<T>() {
            return Err(too_large(&shape));
        }
        Ok(Self { ptr, shape, strides, device: device.clone() })
    }

    /// A row-major header for exactly `len` elements.
    pub(super) fn covering(device: &Device, ptr: *mut T, len: usize, shape: [usize; R]) -> Result<Self> {
        let header = Self::dense(device, ptr, shape)?;
        header.expect_len(len)?;
        Ok(header)
    }

    /// A header for memory that belongs to another library.
    pub(super) fn foreign(device: &Device, ptr: *mut T, shape: [usize; R], strides: [isize; R]) -> Result<Self> {
        let header = Self { strides, ..Self::dense(device, ptr, shape)? };
        // A GPU loads both parts of a complex number at once.
        let align = if device.is_cuda() { size_of::<T>() } else { align_of::<T>() };
        if header.len() > 0 && (ptr.is_null() || !ptr.addr().is_multiple_of(align)) {
            return Err(error!(InvalidArgument, "the pointer {ptr:?} must be a non-zero multiple of {align}"));
        }
        Ok(header)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }

    pub(super) fn expect_len(&self, len: usize) -> Result<()> {
        let (shape, needed) = (self.shape, self.len());
        if len != needed {
            return Err(error!(ShapeMismatch, "the shape {shape:?} holds {needed} elements, but the data has {len}"));
        }
        Ok(())
    }

    /// Whether the elements lie in row-major order with no gaps.
    #[inline]
    pub(super) fn is_dense(&self) -> bool {
        let mut count = 1;
        let packed = (0..R).rev().all(|axis| {
            let fits = self.shape[axis] == 1 || self.strides[axis] == count as isize;
            count *= self.shape[axis];
            fits
        });
        packed || self.len() == 0
    }

    /// The address of an element, unchecked.
    #[inline]
    pub(super) fn at(&self, index: [usize; R]) -> *mut T {
        (0..R).fold(self.ptr, |ptr, axis| ptr.wrapping_offset(self.strides[axis].wrapping_mul(index[axis] as isize)))
    }
}

#[cold]
fn too_large(shape: &[usize]) -> Error {
    error!(OutOfMemory, "the shape {shape:?} is too large: an array cannot span more than isize::MAX bytes")
}

/// Calls `visit` with every index of `shape`, in row-major order.
#[inline]
pub(super) fn for_each_index<const R: usize>(shape: [usize; R], mut visit: impl FnMut([usize; R])) {
    let mut index = [0; R];
    for _ in 0..shape.iter().product::<usize>() {
        visit(index);
        for axis in (0..R).rev() {
            index[axis] += 1;
            if index[axis] < shape[axis] {
                break;
            }
            index[axis] = 0;
        }
    }
}
