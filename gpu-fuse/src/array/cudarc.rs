//! Shares streams and memory with cudarc, with no copy.

use super::header::Header;
use super::reference::ArrayRef;
use super::view::{View, ViewMut};
use crate::device::Device;
use crate::element::Storable;
use crate::error::{Result, error};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

impl Device {
    /// A device that queues its work on a cudarc stream, which it keeps alive. The stream's context is a primary one.
    ///
    /// # Errors
    ///
    /// As for [`from_raw_stream`](Self::from_raw_stream).
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Result<Self> {
        // SAFETY: the device holds the stream from the next statement on.
        let device = unsafe { Self::from_raw_stream(stream.context().ordinal(), stream.cu_stream().cast()) }?;
        device.stream().inspect(|ours| drop(ours.cudarc.set(stream.clone())));
        Ok(device)
    }

    /// This device's stream, for cudarc's kernels, libraries and graphs.
    ///
    /// # Errors
    ///
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) on the CPU.
    pub fn cudarc_stream(&self) -> Result<&Arc<CudaStream>> {
        let on_cpu = || error!(DeviceMismatch, "cudarc needs a CUDA device, and this is the CPU");
        self.stream().ok_or_else(on_cpu)?.for_cudarc()
    }

    /// This device's stream, which must also be that of `buffer`, so that it is freed after our work on it.
    fn stream_shared_with<T>(&self, buffer: &impl DeviceSlice<T>) -> Result<&CudaStream> {
        let ours = self.cudarc_stream()?;
        // cudarc would wait for an event from before the capture, which invalidates it.
        self.stream().map_or(Ok(()), |stream| stream.forbid_capture("view a cudarc buffer"))?;
        if !same_stream(ours, buffer.stream()) {
            return Err(error!(
                DeviceMismatch,
                "the buffer does not belong to the stream of {self}; use `Device::from_cudarc(buffer.stream())`"
            ));
        }
        Ok(ours)
    }
}

fn same_stream(a: &CudaStream, b: &CudaStream) -> bool {
    (a.cu_stream(), a.context().cu_ctx()) == (b.cu_stream(), b.context().cu_ctx())
}

/// A [`View`] or [`ViewMut`] of a cudarc buffer. When dropped, it tells cudarc about the work queued meanwhile.
struct CudarcView<'a, V> {
    view: V,
    _record: SyncOnDrop<'a>,
}

impl<'a, T: Storable, const R: usize> View<'a, T, R> {
    /// Views a `CudaSlice` or `CudaView` of the device's stream, in row-major order.
    ///
    /// Once the result is dropped, cudarc orders its other streams after the work that was queued meanwhile.
    ///
    /// # Errors
    ///
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the buffer is of another stream, and
    /// [`ShapeMismatch`](crate::Error::ShapeMismatch) unless it has as many elements as the shape.
    /// [`Capture`](crate::Error::Capture) while the stream is being captured.
    pub fn from_cudarc(
        device: &'a Device,
        shape: [usize; R],
        buffer: &'a impl DevicePtr<T>,
    ) -> Result<impl Deref<Target = ArrayRef<T, R>>> {
        let (address, _record) = buffer.device_ptr(device.stream_shared_with(buffer)?);
        let header = Header::covering(device, address as *mut T, buffer.len(), shape)?;
        // SAFETY: these are exactly the elements of `buffer`, which is borrowed for `'a` and is on the device's stream.
        Ok(CudarcView { view: unsafe { Self::new(header) }, _record })
    }
}

impl<'a, T: Storable, const R: usize> ViewMut<'a, T, R> {
    /// [`View::from_cudarc`], for writing.
    ///
    /// # Errors
    ///
    /// As for that function.
    pub fn from_cudarc(
        device: &'a Device,
        shape: [usize; R],
        buffer: &'a mut impl DevicePtrMut<T>,
    ) -> Result<impl DerefMut<Target = ArrayRef<T, R>>> {
        let (len, stream) = (buffer.len(), device.stream_shared_with(buffer)?);
        let (address, _record) = buffer.device_ptr_mut(stream);
        let header = Header::covering(device, address as *mut T, len, shape)?;
        // SAFETY: these are exactly the elements of `buffer`, which is borrowed mutably for `'a` and is on that stream.
        Ok(CudarcView { view: unsafe { Self::new(header) }, _record })
    }
}

impl<V: Deref> Deref for CudarcView<'_, V> {
    type Target = V::Target;

    fn deref(&self) -> &V::Target {
        &self.view
    }
}

impl<V: DerefMut> DerefMut for CudarcView<'_, V> {
    fn deref_mut(&mut self) -> &mut V::Target {
        &mut self.view
    }
}

/// A dense array on a GPU. It is handed out as a [`DevicePtrMut`] only for a mutable borrow.
struct CudarcBuffer<'a, T> {
    ptr: *const T,
    len: usize,
    stream: &'a Arc<CudaStream>,
}

impl<T: Storable, const R: usize> ArrayRef<T, R> {
    /// The elements, for cudarc and its libraries to read.
    ///
    /// Using them on the array's own stream costs nothing. On any other, it waits for that stream afterwards.
    ///
    /// # Errors
    ///
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) on the CPU, and
    /// [`InvalidArgument`](crate::Error::InvalidArgument) unless the elements are dense.
    pub fn as_cudarc(&self) -> Result<impl DevicePtr<T>> {
        self.cudarc_buffer()
    }

    /// [`as_cudarc`](Self::as_cudarc), for writing.
    ///
    /// # Errors
    ///
    /// As for that method.
    pub fn as_cudarc_mut(&mut self) -> Result<impl DevicePtr<T> + DevicePtrMut<T>> {
        self.cudarc_buffer()
    }

    fn cudarc_buffer(&self) -> Result<CudarcBuffer<'_, T>> {
        let stream = self.device().cudarc_stream()?;
        if !self.header.is_dense() {
            let strides = self.strides();
            return Err(error!(
                InvalidArgument,
                "cudarc needs dense elements, not strides {strides:?}; call `to_array`"
            ));
        }
        Ok(CudarcBuffer { ptr: self.as_ptr(), len: self.len(), stream })
    }
}

impl<T> DeviceSlice<T> for CudarcBuffer<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.stream
    }
}

impl<T> DevicePtr<T> for CudarcBuffer<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        if same_stream(self.stream, stream) {
            return (self.ptr as u64, SyncOnDrop::Record(None));
        }
        stream.context().record_err(stream.join(self.stream));
        (self.ptr as u64, SyncOnDrop::sync_stream(stream))
    }
}

impl<T> DevicePtrMut<T> for CudarcBuffer<'_, T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.device_ptr(stream)
    }
}
