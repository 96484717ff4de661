//! The methods of arrays that may launch a kernel: copies and fills.
//!
//! Those kernels are fused functions themselves. They have the highest rank, since any array can be viewed with it.

use crate::array::{Array, ArrayRef, View, ViewMut};
use crate::contract::MAX_RANK;
use crate::cpu::memory::out_of_memory;
use crate::device::Device;
use crate::element::{Element, Storable, Stored};
use crate::error::{Result, error};
use crate::number::Value;
use gpu_fuse_macros::fuse;

#[fuse(crate = crate)]
fn assign<T: Storable>(to: &mut ArrayRef<T, 6>, from: &ArrayRef<T, 6>) {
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

/// The two parts of a complex number, or a real one by itself.
fn parts<T: Storable>(value: &T) -> &[T::Part] {
    // SAFETY: a `T` is so many of its parts, one after the other.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(value).cast(), size_of::<T>() / size_of::<T::Part>()) }
}

impl<T: Storable, const R: usize> ArrayRef<T, R> {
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
        let mut all = self.reshape_mut(padded(self.shape()))?;
        let (parts, first) = (parts(&value), all.as_mut_ptr().cast::<T::Part>());
        let strides = all.strides().map(|stride| stride.wrapping_mul(parts.len() as isize));
        parts.iter().enumerate().try_for_each(|(position, &part)| {
            // SAFETY: these are the same part of each element of `all`, which nothing else uses meanwhile.
            let mut view =
                unsafe { ViewMut::from_raw_parts(all.device(), first.wrapping_add(position), all.shape(), strides) }?;
            fill(&mut view, part)
        })
    }

    /// The elements in row-major order. On a GPU this waits, as [`Device::synchronize`] does.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for them. On a GPU, those of
    /// [`Device::synchronize`].
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = Vec::new();
        values.try_reserve_exact(self.len()).map_err(|_| out_of_memory(self.len() * size_of::<T>()))?;
        // SAFETY: there is room for every element, and the length is set once they are all written.
        unsafe {
            self.read_into(values.as_mut_ptr())?;
            values.set_len(self.len());
        }
        Ok(values)
    }

    /// A dense copy on `device`. From one GPU or stream to another, it passes through the host.
    ///
    /// A copy that leaves a GPU waits for it, and so does one of more than 64 KiB that reaches a GPU.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it. From a GPU, those of
    /// [`Device::synchronize`].
    pub fn to_device(&self, device: &Device) -> Result<Array<T, R>> {
        if !device.is_cuda() {
            // SAFETY: the new array is on the host, and `read_into` writes all of it.
            unsafe {
                let mut copy = Array::uninit(device, self.shape())?;
                self.read_into(copy.as_mut_ptr())?;
                Ok(copy)
            }
        } else if device == self.device() {
            self.to_array()
        } else if let Some(data) = self.as_slice() {
            Array::from_shape(device, self.shape(), data)
        } else {
            Array::from_shape(device, self.shape(), &self.to_vec()?)
        }
    }

    /// Overwrites the elements with `data`, in row-major order. On a GPU, a copy of more than 64 KiB waits.
    ///
    /// # Errors
    ///
    /// [`ShapeMismatch`](crate::Error::ShapeMismatch) unless `data` has as many elements as the array.
    pub fn copy_from_slice(&mut self, data: &[T]) -> Result<()> {
        if self.write_if_dense(data)? {
            Ok(())
        } else if self.device().is_cuda() {
            self.assign(&*Array::from_shape(self.device(), self.shape(), data)?)
        } else {
            self.assign(&*View::from_host(self.shape(), data)?)
        }
    }

    /// Copies the elements to `target`, in row-major order.
    ///
    /// # Safety
    ///
    /// `target` is host memory with room for every element.
    unsafe fn read_into(&self, target: *mut T) -> Result<()> {
        // SAFETY: the caller's promise. The copy has as many elements, and is dense, so it needs no other.
        unsafe { if self.read_without_kernel(target)? { Ok(()) } else { self.to_array()?.read_into(target) } }
    }
}

impl<T: Storable, const R: usize> Array<T, R> {
    /// An array with `value` in every element.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    pub fn full(device: &Device, shape: [usize; R], value: T) -> Result<Self> {
        // Only all-zero bits will do: -0.0 equals zero too.
        if parts(&value).iter().all(|&part| Value::to_word(Stored::widen(part)) == 0) {
            return Self::zeros(device, shape);
        }
        // SAFETY: `fill` writes every element, or else the array is dropped.
        let mut array = unsafe { Self::uninit(device, shape) }?;
        array.fill(value)?;
        Ok(array)
    }
}
