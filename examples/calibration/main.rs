//! Fitting a parameter: every simulation, the way back through each, and the search, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod plain;

use common::{Outcome, Random, check, measure};
use gpu_fuse::{Device, Vector};
use std::process::ExitCode;

const DIFFUSIVITY: f64 = 0.17;
const GUESS: f64 = 0.1;

fn main() -> ExitCode {
    common::main(&["POINTS", "STEPS"], |device, args| {
        run(device, args.size("POINTS", 1000, 50..=1 << 28)?, args.size("STEPS", 100, 1..=1000)?)
    })
}

fn run(device: &Device, points: usize, steps: usize) -> Outcome {
    println!("The diffusivity of a rod of {points} points, from its temperatures {steps} steps apart");
    let start = Random::default().values(&[points], 0.0, 1.0)?;
    let end = Vector::from_slice(device, &plain::simulate(&start, DIFFUSIVITY, steps))?;
    let start = Vector::from_slice(device, &start)?;
    let (found, gradients) = measure(device, || kernel::fused::fit(&start, &end, steps, GUESS))?;
    println!("  from {GUESS}, {gradients} gradients lead to {found:.9}; it is {DIFFUSIVITY}");
    check("diffusivity", &[found], &[DIFFUSIVITY], 1e-7)
}

#[test]
fn finds_the_parameter_in_one_kernel() {
    common::test(|device| run(device, 60, 8));
}
