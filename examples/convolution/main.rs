//! A convolution layer: padding, windows and a matrix product, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod plain;

use common::{Outcome, Random, check, fetch, measure};
use gpu_fuse::Device;
use std::process::ExitCode;

/// The side of a filter.
const SIZE: usize = 3;

fn main() -> ExitCode {
    common::main(&["IMAGES", "SIDE", "CHANNELS", "OUTPUTS"], |device, args| {
        let size = |name, default| args.size(name, default, 1..=1 << 14);
        run(device, [size("IMAGES", 2)?, size("SIDE", 28)?, size("CHANNELS", 8)?, size("OUTPUTS", 16)?])
    })
}

fn run(device: &Device, [batch, side, channels, outputs]: [usize; 4]) -> Outcome {
    let mut random = Random::default();
    let images = random.array(device, [batch, channels, side, side], 0.0, 1.0)?;
    let filters = random.array(device, [outputs, channels, SIZE, SIZE], -0.3, 0.3)?;
    let bias = random.array(device, [outputs], 0.0, 0.2)?;

    println!("{batch} images of {side} by {side}, from {channels} channels to {outputs}");
    let maps = measure(device, || kernel::layer(&images, &filters, &bias))?.to_vec()?;
    println!("  {} of the {} outputs are active", maps.iter().filter(|&&x| x > 0.0).count(), maps.len());
    check("outputs", &maps, &plain::layer(&fetch(&images)?, &fetch(&filters)?, &fetch(&bias)?, [side, SIZE]), 1e-4)
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, [2, 9, 3, 5]));
}
