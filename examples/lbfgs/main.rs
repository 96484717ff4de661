//! Logistic regression: the gradients, L-BFGS, its line search and its test for convergence, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod plain;

use common::{Outcome, Random, check, measure};
use gpu_fuse::{Device, Matrix, Vector};
use std::process::ExitCode;

const PENALTY: f64 = 1e-3;

fn main() -> ExitCode {
    common::main(&["SAMPLES", "FEATURES"], |device, args| {
        run(device, args.size("SAMPLES", 20_000, 1..=1 << 28)?, args.size("FEATURES", 16, 1..=500)?)
    })
}

fn run(device: &Device, samples: usize, features: usize) -> Outcome {
    println!("Logistic regression on {samples} samples of {features} features");
    let mut random = Random::default();
    let (x, truth) = (random.values(&[samples, features], -1.0, 1.0)?, random.values(&[features], -1.0, 1.0)?);
    let label = |row: &[f64]| {
        let odds = row.iter().zip(&truth).map(|(x, w)| x * w).sum::<f64>().exp();
        if random.unit() < odds / (1.0 + odds) { 1.0 } else { -1.0 }
    };
    let labels: Vec<_> = x.chunks_exact(features).map(label).collect();

    let data = (Matrix::from_shape(device, [samples, features], &x)?, Vector::from_slice(device, &labels)?);
    let (found, steps) = measure(device, || kernel::fused::fit(&data.0, &data.1, PENALTY, 1e-8))?;
    let (found, best) = (found.to_vec()?, plain::fit(&x, &labels, features, PENALTY));
    let shown = features.min(5);
    println!("  after {steps} steps, the weights begin  {:7.4?}", &found[..shown]);
    println!("  the best fit, by Newton's method, is  {:7.4?}", &best[..shown]);
    println!("  the labels were drawn with            {:7.4?}", &truth[..shown]);
    check("weights", &found, &best, 1e-4)
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 300, 5));
}
