//! Moves elements between arrays and the host, where that takes no kernel. `copy.rs` has the rest.

use super::header::for_each_index;
use super::reference::ArrayRef;
use crate::cuda::Stream;
use crate::device::Device;
use crate::element::{Storable, Stored};
use crate::error::{Result, error};
use std::slice;

/// The position of one element, for [`ArrayRef::get`] and [`ArrayRef::set`]: `[usize; R]`, or a `usize` in a vector.
#[diagnostic::on_unimplemented(message = "an array of rank {R} is indexed by `[usize; {R}]`, not by `{Self}`")]
pub trait ElementIndex<const R: usize> {
    /// The index along each axis.
    fn indices(self) -> [usize; R];
}

impl<const R: usize> ElementIndex<R> for [usize; R] {
    fn indices(self) -> [usize; R] {
        self
    }
}

impl ElementIndex<1> for usize {
    fn indices(self) -> [usize; 1] {
        [self]
    }
}

impl<T: Storable> ArrayRef<T, 0> {
    /// The value. On a GPU this waits, as [`Device::synchronize`] does.
    ///
    /// # Errors
    ///
    /// On a GPU, those of [`Device::synchronize`].
    pub fn item(&self) -> Result<T> {
        self.get([])
    }
}

impl<T: Storable, const R: usize> ArrayRef<T, R> {
    /// One element: `x.get(i)` or `m.get([i, j])`. On a GPU this waits, and moves only that element.
    ///
    /// # Errors
    ///
    /// [`OutOfBounds`](crate::Error::OutOfBounds) if there is no such element. On a GPU, those of
    /// [`Device::synchronize`].
    pub fn get(&self, index: impl ElementIndex<R>) -> Result<T> {
        let element = self.locate(index.indices())?;
        let mut value = T::default();
        match self.device().stream() {
            Some(stream) => {
                // SAFETY: the element is in bounds, and `value` has room for it.
                unsafe { download(stream, &[(element as u64, size_of::<T>())], &mut value) }?;
                // SAFETY: the download has waited for the stream.
                unsafe { stream.take_fault() }?;
            }
            // SAFETY: the element is in bounds.
            None => value = unsafe { element.read() },
        }
        Ok(value)
    }

    /// Writes one element, which is named as for [`get`](Self::get).
    ///
    /// On a GPU this waits only if some megabytes of earlier copies are still queued, or no memory can be pinned.
    ///
    /// # Errors
    ///
    /// [`OutOfBounds`](crate::Error::OutOfBounds) if there is no such element.
    pub fn set(&mut self, index: impl ElementIndex<R>, value: T) -> Result<()> {
        let element = self.locate(index.indices())?;
        // SAFETY: the element is in bounds, and borrowed mutably.
        unsafe { write(self.device(), element, &[value]) }
    }

    fn locate(&self, index: [usize; R]) -> Result<*mut T> {
        let shape = self.shape();
        if (0..R).any(|axis| index[axis] >= shape[axis]) {
            return Err(error!(OutOfBounds, "the index {index:?} is outside the shape {shape:?}"));
        }
        Ok(self.header.at(index))
    }

    /// Overwrites the elements with `data`, in row-major order. Returns `false`, having done nothing, if they are not
    /// dense, as it would then take a kernel.
    pub(crate) fn write_if_dense(&mut self, data: &[T]) -> Result<bool> {
        self.header.expect_len(data.len())?;
        let is_dense = self.header.is_dense();
        if is_dense && !data.is_empty() {
            // SAFETY: these are exactly the elements that `self` borrows mutably.
            unsafe { write(self.device(), self.header.ptr, data) }?;
        }
        Ok(is_dense)
    }

    /// Copies the elements to `target`, in row-major order. Returns `false`, having done nothing, if they are on a GPU
    /// and not dense, as it would then take a kernel.
    ///
    /// # Safety
    ///
    /// `target` is host memory with room for every element.
    pub(crate) unsafe fn read_without_kernel(&self, mut target: *mut T) -> Result<bool> {
        // SAFETY: each arm reads only the elements of `self`, and writes each of them once. A download waits.
        unsafe {
            match (self.device().stream(), self.as_slice()) {
                (Some(stream), _) if self.header.is_dense() => {
                    download(stream, &[(self.as_ptr() as u64, self.header.bytes())], target)?;
                    stream.take_fault()?;
                }
                (Some(_), _) => return Ok(false),
                (None, Some(data)) => target.copy_from_nonoverlapping(data.as_ptr(), data.len()),
                (None, None) => for_each_index(self.shape(), |index| {
                    target.write(self.header.at(index).read());
                    target = target.add(1);
                }),
            }
        }
        Ok(true)
    }

    /// Some of the elements, for one wait and no kernel. A pending fault is returned, and stays pending.
    pub(super) fn peek(&self, indices: &[[usize; R]]) -> Result<Vec<T>> {
        let Some(stream) = self.device().stream() else {
            return indices.iter().map(|&index| self.get(index)).collect();
        };
        let mut runs: Vec<(u64, usize)> = Vec::new();
        for &index in indices {
            let address = self.locate(index)? as u64;
            match runs.last_mut() {
                Some((start, bytes)) if *start + *bytes as u64 == address => *bytes += size_of::<T>(),
                _ => runs.push((address, size_of::<T>())),
            }
        }
        let mut values = vec![T::default(); indices.len()];
        // SAFETY: the runs are in bounds, and hold one element for each index.
        unsafe { download(stream, &runs, values.as_mut_ptr()) }?;
        // SAFETY: the download has waited for the stream.
        unsafe { stream.pending_fault() }.map(|()| values)
    }
}

/// # Safety
///
/// `target` is memory of `device` that the caller may write, as long as `data` and apart from it.
unsafe fn write<T: Storable>(device: &Device, target: *mut T, data: &[T]) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match device.stream() {
            Some(stream) => stream.upload(target as u64, data)?,
            None => target.copy_from_nonoverlapping(data.as_ptr(), data.len()),
        }
    }
    Ok(())
}

/// [`Stream::download`], giving valid values of `T` whatever bytes other code has left on the device.
///
/// # Safety
///
/// As for that function.
unsafe fn download<T: Storable>(stream: &Stream, runs: &[(u64, usize)], target: *mut T) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { stream.download(runs, target.cast()) }?;
    if T::TYPE == bool::TYPE {
        // SAFETY: the download has just written these bytes.
        let bytes = unsafe { slice::from_raw_parts_mut(target.cast::<u8>(), runs.iter().map(|run| run.1).sum()) };
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(())
}
