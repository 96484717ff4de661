//! What [`operation!`](crate::operation) stands on: candle's custom operations, over views of candle's memory.

#[cfg(feature = "cuda")]
mod cuda;
mod custom_op;
mod layout;
mod memory;
mod operands;
mod operation;

pub use custom_op::{Kernels, apply};
pub use layout::viewable;
pub use memory::{Element, Memory};
pub use operands::{Input, Output};

/// Waits for the device, and reports a fault of an operation that this thread has run, such as a label out of range.
///
/// On a GPU, candle's own waits know nothing of such a fault. On the CPU, the operation itself has reported it.
pub fn synchronize(device: &candle_core::Device) -> candle_core::Result<()> {
    match device {
        #[cfg(feature = "cuda")]
        candle_core::Device::Cuda(gpu) => cuda::device(gpu)?.synchronize().map_err(candle_core::Error::wrap),
        _ => device.synchronize(),
    }
}
