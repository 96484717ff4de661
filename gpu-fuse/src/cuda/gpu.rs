//! What the driver says about a GPU.

use super::driver::{Driver, call, query};
use crate::error::{Result, error};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use std::ffi::{CStr, c_int};

/// What a GPU allows a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) sms: u32,
    pub(crate) shared_per_sm: u32,
    /// The most that a block can opt in to, static and dynamic together.
    pub(crate) shared_per_block: u32,
    /// What the driver takes from each block.
    pub(crate) reserved_shared: u32,
    pub(crate) cooperative: bool,
    /// Whether a long kernel is killed because the GPU drives a display.
    pub(crate) watchdog: bool,
}

/// A GPU's description, which needs no context.
pub(super) struct Gpu {
    pub(super) ordinal: usize,
    pub(super) name: String,
    /// The compute capability, as in `sm_90`.
    pub(super) arch: c_int,
    pub(super) limits: Limits,
    pub(super) has_pools: bool,
    pub(super) handle: sys::CUdevice,
}

impl Gpu {
    pub(super) fn describe(driver: &Driver, ordinal: usize) -> Result<Self> {
        if ordinal >= driver.gpus {
            let last = driver.gpus - 1;
            return Err(error!(InvalidArgument, "there is no device cuda:{ordinal}; the last one is cuda:{last}"));
        }
        // SAFETY: the driver has started.
        let handle = unsafe { query!(cuDeviceGet(ordinal as c_int)) }?;
        let mut name = [0u8; 256];
        // SAFETY: the buffer is longer than the length given.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, handle)) }?;
        // SAFETY: the handle is a device's.
        let get = |attribute| unsafe { query!(cuDeviceGetAttribute(attribute, handle)) };
        Ok(Self {
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            arch: 10 * get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            limits: Limits {
                sms: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
                shared_per_sm: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)? as u32,
                shared_per_block: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as u32,
                reserved_shared: get(Attribute::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)? as u32,
                cooperative: get(Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
                watchdog: get(Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
            },
            has_pools: get(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            handle,
        })
    }
}
