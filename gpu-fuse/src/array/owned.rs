//! Arrays that own their memory.

use super::header::Header;
use super::reference::ArrayRef;
use crate::cpu::memory::Allocation;
use crate::device::Device;
use crate::element::Storable;
use crate::error::Result;
use crate::stats::count;
use std::ops::{Deref, DerefMut};
use std::ptr;

/// A row-major array of rank `R`, at most 6, on one device. Most of its methods are those of [`ArrayRef`].
///
/// Dropping it never waits, and is safe while a kernel is using it.
///
/// ```
/// use gpu_fuse::{Device, Matrix};
///
/// let m = Matrix::from_shape(&Device::auto()?, [2, 3], &[1, 2, 3, 4, 5, 6])?;
/// assert_eq!(m.get([1, 0])?, 4);
/// assert_eq!(m.row(1)?.to_vec()?, [4, 5, 6]);
/// # Ok::<(), gpu_fuse::Error>(())
/// ```
///
/// ```compile_fail,E0080
/// gpu_fuse::Array::<f32, 7>::zeros(&gpu_fuse::Device::cpu(), [1; 7]);
/// ```
pub struct Array<T, const R: usize> {
    header: Header<T, R>,
}

/// One value that stays on its device.
pub type Scalar<T> = Array<T, 0>;
/// An array with one axis.
pub type Vector<T> = Array<T, 1>;
/// An array of rows.
pub type Matrix<T> = Array<T, 2>;

impl<T: Storable, const R: usize> Array<T, R> {
    /// # Safety
    ///
    /// Every element is written before any is read.
    #[inline]
    pub(crate) unsafe fn uninit(device: &Device, shape: [usize; R]) -> Result<Self> {
        let mut header = Header::<T, R>::dense(device, ptr::null_mut(), shape)?;
        let bytes = header.bytes();
        header.ptr = match device.stream() {
            Some(stream) => stream.allocate(bytes)? as *mut T,
            None => {
                let allocation = Allocation::new(bytes)?;
                count(&device.counters().allocations, usize::from(bytes > 0));
                allocation.into_raw().cast()
            }
        };
        Ok(Self { header })
    }

    /// Copies `data`, in row-major order, to the device. On a GPU, a copy of more than 64 KiB waits.
    ///
    /// # Errors
    ///
    /// [`ShapeMismatch`](crate::Error::ShapeMismatch) unless `data` has as many elements as the shape, and
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for them.
    pub fn from_shape(device: &Device, shape: [usize; R], data: &[T]) -> Result<Self> {
        Header::<T, R>::covering(device, ptr::null_mut(), data.len(), shape)?;
        // SAFETY: the new array is dense, so the copy writes every element.
        let mut array = unsafe { Self::uninit(device, shape) }?;
        array.write_if_dense(data)?;
        Ok(array)
    }

    /// An array of zeros, or of `false`.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    pub fn zeros(device: &Device, shape: [usize; R]) -> Result<Self> {
        // SAFETY: all of the new memory is zeroed, and zero bits are a value of every element type.
        unsafe {
            let array = Self::uninit(device, shape)?;
            match device.stream() {
                Some(stream) => stream.zero(array.header.ptr as u64, array.header.bytes())?,
                None => array.header.ptr.write_bytes(0, array.len()),
            }
            Ok(array)
        }
    }
}

impl<T: Storable> Scalar<T> {
    /// Copies `value` to the device.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    pub fn new(device: &Device, value: T) -> Result<Self> {
        Self::from_shape(device, [], &[value])
    }
}

impl<T: Storable> Vector<T> {
    /// Copies `data` to the device. On a GPU, a copy of more than 64 KiB waits.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    pub fn from_slice(device: &Device, data: &[T]) -> Result<Self> {
        Self::from_shape(device, [data.len()], data)
    }
}

impl<T, const R: usize> Drop for Array<T, R> {
    #[inline]
    fn drop(&mut self) {
        let (ptr, bytes) = (self.header.ptr, self.header.bytes());
        // SAFETY: `uninit` allocated this many bytes there, and the header has not changed since.
        unsafe {
            match self.header.device.stream() {
                Some(stream) => stream.free(ptr as u64, bytes),
                None => drop(Allocation::from_raw(ptr.cast(), bytes)),
            }
        }
    }
}

impl<T, const R: usize> Deref for Array<T, R> {
    type Target = ArrayRef<T, R>;

    #[inline]
    fn deref(&self) -> &ArrayRef<T, R> {
        // SAFETY: the array owns its elements.
        unsafe { ArrayRef::new(&self.header) }
    }
}

impl<T, const R: usize> DerefMut for Array<T, R> {
    #[inline]
    fn deref_mut(&mut self) -> &mut ArrayRef<T, R> {
        // SAFETY: the array owns its elements, which are dense, and it is borrowed mutably.
        unsafe { ArrayRef::new_mut(&mut self.header) }
    }
}
