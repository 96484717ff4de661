//! What every test shares.
#![allow(dead_code)]

use gpu_fuse::{Device, Error};

/// The CPU, and CUDA device 0 if there is one.
pub fn devices() -> Vec<Device> {
    std::iter::once(Device::cpu()).chain(gpu()).collect()
}

/// CUDA device 0. It may be absent, unless `GPU_FUSE_REQUIRE_CUDA=1`, but it may not be broken.
pub fn gpu() -> Option<Device> {
    let required = std::env::var_os("GPU_FUSE_REQUIRE_CUDA").is_some_and(|value| value == "1");
    match Device::cuda(0) {
        Ok(device) => Some(device),
        Err(Error::NoGpu { .. }) if !required => None,
        Err(error) => panic!("CUDA device 0 cannot be used: {error}"),
    }
}
