//! What happens when the driver, the machine or the caller misbehaves.
#![cfg(target_os = "linux")]

mod cache;
#[path = "../child/mod.rs"]
mod child;
#[path = "../common/mod.rs"]
mod common;
mod compiler;
mod cooperative;
mod driver;
mod installation;
mod memory;
mod simulator;
mod threads;
mod trimming;
mod uploads;

use gpu_fuse::{Device, Result, Vector, fuse};

/// More than one block takes.
const LEN: usize = 9000;

#[fuse]
fn double(x: &Vector<f32>) -> Vector<f32> {
    2.0 * x
}

#[fuse]
fn centre(x: &Vector<f32>) -> Vector<f32> {
    x - mean(x)
}

#[fuse]
fn total(x: &Vector<f32>) -> f32 {
    sum(x)
}

/// 0, 1, 2, 3, 0, 1…, of which every sum is exact.
fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|k| (k % 4) as f32).collect()
}

/// Checks the smallest use of a device that needs a kernel.
fn run_one_kernel(device: &Device) -> Result<()> {
    assert_eq!(double(&Vector::from_slice(device, &[1.0, 2.0, 3.0])?)?.to_vec()?, [2.0, 4.0, 6.0]);
    Ok(())
}

/// Checks a kernel with a grid barrier.
fn run_grid_kernel(device: &Device) -> Result<()> {
    let (values, expected): (_, Vec<_>) = (ramp(LEN), ramp(LEN).iter().map(|x| x - 1.5).collect());
    assert_eq!(centre(&Vector::from_slice(device, &values)?)?.to_vec()?, expected);
    Ok(())
}

fn resident_pages() -> child::Outcome<usize> {
    Ok(std::fs::read_to_string("/proc/self/statm")?.split(' ').nth(1).ok_or("no second field")?.parse()?)
}
