//! A copy's source must stay as it is until the host has waited for the copy.

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudasim_selftest::*;

#[derive(Clone, Copy)]
enum Change {
    BeforeTheWait,
    AfterTheWait,
    ByTheDevice,
}

/// The error code of the wait after a copy from memory that then changes.
fn upload(pinned: bool, change: Change) -> u32 {
    let (gpu, mut pageable) = (Gpu::default(), 0i32);
    let (data, stream) = (gpu.stream.alloc_zeros::<i32>(2).unwrap(), gpu.stream.cu_stream());
    let (address, mut host) = (gpu.address(&data), (&raw mut pageable).cast());
    // SAFETY: `host` is 4 bytes that outlive the copies, which the simulator makes within its calls.
    unsafe {
        if pinned {
            sys::cuMemHostAlloc(&mut host, 4, 0).result().unwrap();
        }
        host.cast::<i32>().write(1);
        sys::cuMemcpyHtoDAsync_v2(address, host, 4, stream).result().unwrap();
        match change {
            Change::BeforeTheWait => host.cast::<i32>().write(2),
            Change::AfterTheWait => gpu.stream.synchronize().map(|()| host.cast::<i32>().write(2)).unwrap(),
            Change::ByTheDevice => sys::cuMemcpyDtoHAsync_v2(host, address + 4, 4, stream).result().unwrap(),
        }
    }
    code(gpu.context.synchronize())
}

fn outcomes(pinned: bool) -> [u32; 3] {
    [Change::BeforeTheWait, Change::AfterTheWait, Change::ByTheDevice].map(|change| upload(pinned, change))
}

fn uses_host_page_tables() -> i32 {
    let attribute = Attribute::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
    Gpu::default().context.attribute(attribute).unwrap()
}

#[test]
fn pinned_memory_is_read_late() {
    assert_eq!((outcomes(true), outcomes(false), uses_host_page_tables()), ([719, 0, 0], [0; 3], 0));
    assert!(traced(r#""kind":"changed_source""#).contains("before it waited"));
}

#[test]
fn so_is_pageable_memory_through_the_host_page_tables() {
    if configured(&[("CUDASIM_LATE_SOURCE", "2")]) {
        assert_eq!((outcomes(true), outcomes(false), uses_host_page_tables()), ([719, 0, 0], [719, 0, 0], 1));
    }
}

#[test]
fn the_check_can_be_turned_off() {
    if configured(&[("CUDASIM_LATE_SOURCE", "0")]) {
        assert_eq!(outcomes(true), [0; 3]);
    }
}
