//! Gives each rank a device of its own.

use cudarc::driver::{CudaContext, sys};
use gpu_fuse::{Device, Result};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

/// The ranks of a node take its GPUs in turn, and share them if there are too few. Without a GPU, each has the CPU.
///
/// `GPU_FUSE_DEVICE` overrides that with `cpu` or `cuda:N`.
pub fn of_this_rank(world: &SimpleCommunicator) -> Result<Device> {
    let rank_on_node = world.split_shared(world.rank()).rank() as usize;
    let any_gpu = std::env::var_os("GPU_FUSE_DEVICE").is_none_or(|choice| choice.is_empty() || choice == "cuda");
    // `Device::auto` is only for when no GPU is chosen here, since it would take memory on GPU 0 for every rank.
    match any_gpu.then(gpus) {
        Some(count @ 1..) => Device::cuda(rank_on_node % count),
        _ => Device::auto(),
    }
}

fn gpus() -> usize {
    // SAFETY: this only tries to load the driver's library. Without that, cudarc's other calls panic.
    let has_driver = unsafe { sys::is_culib_present() };
    if has_driver { CudaContext::device_count().map_or(0, |count| count as usize) } else { 0 }
}
