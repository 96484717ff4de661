//! Hamiltonian Monte Carlo: the draws, the gradients and all the proposals of all the chains, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;

use common::{Outcome, check, fetch, measure};
use gpu_fuse::{Device, Matrix, Random};
use std::process::ExitCode;

const CORRELATION: f32 = 0.6;

fn main() -> ExitCode {
    common::main(&["CHAINS", "DIMENSIONS", "PROPOSALS"], |device, args| {
        let (chains, dimensions) = (args.size("CHAINS", 4096, 100..=1 << 24)?, args.size("DIMENSIONS", 32, 2..=1000)?);
        run(device, chains, dimensions, args.size("PROPOSALS", 50, 10..=1 << 20)?)
    })
}

fn run(device: &Device, chains: usize, dimensions: usize, proposals: usize) -> Outcome {
    println!("{chains} chains in {dimensions} dimensions, with {proposals} proposals each");
    let mut random = Random::new(42);
    let mut q = common::Random::default().array(device, [dimensions, chains], -2.0, 2.0)?;
    let accepted = measure(device, || kernel::fused::sample(&mut q, CORRELATION, proposals, &mut random))?;
    println!("  {:.0}% of the proposals were accepted", 100.0 * accepted);

    let found = moments(&q)?;
    let known = [0.0, 1.0, CORRELATION.into()];
    for ((name, found), known) in ["mean", "variance", "covariance of neighbours"].iter().zip(found).zip(known) {
        println!("  the {name} is {found:.3}, and should be {known:.3}");
    }
    // Each estimate's standard error is at most about 2 over the root of the count.
    check("moments", &found, &known, 10.0 / (q.len() as f64).sqrt())
}

/// The means of the values, of their squares, and of the products of neighbours in a chain.
fn moments(q: &Matrix<f32>) -> Outcome<[f64; 3]> {
    let (values, chains) = (fetch(q)?, q.shape()[1]);
    let mean_product =
        |gap: usize| values.iter().zip(&values[gap..]).map(|(a, b)| a * b).sum::<f64>() / (values.len() - gap) as f64;
    Ok([values.iter().sum::<f64>() / values.len() as f64, mean_product(0), mean_product(chains)])
}

#[test]
fn has_the_known_moments_after_one_kernel() {
    common::test(|device| run(device, 400, 6, 10));
}
