//! Monte Carlo pricing: the random numbers, every step of every path and the mean, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod plain;

use common::{Outcome, check, measure};
use gpu_fuse::{Device, Random};
use kernel::{CONTRACT, Contract};
use std::process::ExitCode;

/// The paths of the reference, which is an estimate too.
const REFERENCE_PATHS: usize = 20_000;

fn main() -> ExitCode {
    common::main(&["PATHS", "STEPS"], |device, args| {
        let steps = args.size("STEPS", CONTRACT.steps, 1..=10_000)?;
        run(device, args.size("PATHS", 100_000, 1000..=1 << 30)?, &Contract { steps, ..CONTRACT })
    })
}

fn run(device: &Device, paths: usize, contract: &Contract) -> Outcome {
    println!("An Asian call, from {paths} paths of {} steps", contract.steps);
    let mut random = Random::new(42);
    let (price, error) = measure(device, || kernel::price(device, contract, paths, &mut random))?;
    println!("  the price is {price:.3} ± {error:.3}");

    let expected: f64 = plain::price(contract, REFERENCE_PATHS);
    let both_errors = f64::from(error) * (1.0 + paths as f64 / REFERENCE_PATHS as f64).sqrt();
    check("price", &[price], &[expected], 4.0 * both_errors / expected)
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 10_000, &Contract { steps: 6, ..CONTRACT }));
}
