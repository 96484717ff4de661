//! The GPU's side: kernels go on candle's stream, in order with candle's own, and nothing waits.

use super::layout::Fitted;
use super::memory::{Element, Memory};
use candle_core::cuda::CudaDType;
use candle_core::cuda::cudarc::driver::{CudaSlice, DevicePtr, DeviceRepr, SyncOnDrop};
use candle_core::{CudaDevice, CudaStorage, Error, Layout, Result, Storage};
use gpu_fuse::{ArrayRef, Device, View, ViewMut};
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// A type that candle can hold on a GPU.
pub trait OnGpu: CudaDType + DeviceRepr {}
impl<T: CudaDType + DeviceRepr> OnGpu for T {}

/// The device that queues its work on `gpu`'s stream.
pub(super) fn device(gpu: &CudaDevice) -> Result<Device> {
    thread_local! {
        /// A device has its stream's scratch memory and any fault that is not yet reported, so it must outlive a call.
        /// candle's usual stream is a different one on each thread.
        static KEPT: RefCell<Vec<Device>> = const { RefCell::new(Vec::new()) };
    }
    let device = Device::from_cudarc(&gpu.cuda_stream()).map_err(Error::wrap)?;
    KEPT.with_borrow_mut(|kept| kept.extend((!kept.contains(&device)).then(|| device.clone())));
    Ok(device)
}

impl Memory for CudaStorage {
    type Buffer<T: Element> = (Device, CudaSlice<T>);

    fn of(storage: &Storage) -> Option<&Self> {
        if let Storage::Cuda(memory) = storage { Some(memory) } else { None }
    }

    fn view<T: Element, const R: usize>(&self, layout: &Layout) -> Result<impl Deref<Target = ArrayRef<T, R>>> {
        let (device, elements) = (device(&self.device)?, self.as_cuda_slice::<T>()?);
        let Fitted { start, shape, strides } = Fitted::within(layout, elements.len())?;
        let (address, _record) = elements.device_ptr(elements.stream());
        // SAFETY: the layout stays within `elements`, which the result borrows. candle writes and frees them on the
        // device's stream.
        let view = unsafe { View::from_raw_parts(&device, (address as *const T).wrapping_add(start), shape, strides) };
        Ok(Recorded { view: view.map_err(Error::wrap)?, _record })
    }

    fn allocate<T: Element>(&self, len: usize) -> Result<Self::Buffer<T>> {
        // SAFETY: any bits are a value of an element, and a kernel overwrites them before candle sees them.
        Ok((device(&self.device)?, unsafe { self.device.alloc(len) }?))
    }

    fn view_mut<T: Element, const R: usize>(
        (device, elements): &mut Self::Buffer<T>,
        shape: [usize; R],
    ) -> Result<impl DerefMut<Target = ArrayRef<T, R>>> {
        ViewMut::from_cudarc(device, shape, elements).map_err(Error::wrap)
    }

    fn finish<T: Element>(&self, (_, elements): Self::Buffer<T>) -> Self {
        CudaStorage::wrap_cuda_slice(elements, self.device.clone())
    }
}

/// A view that, when dropped, tells cudarc of the work that was queued with it.
struct Recorded<'a, T, const R: usize> {
    view: View<'a, T, R>,
    _record: SyncOnDrop<'a>,
}

impl<T, const R: usize> Deref for Recorded<'_, T, R> {
    type Target = ArrayRef<T, R>;

    fn deref(&self) -> &ArrayRef<T, R> {
        &self.view
    }
}
