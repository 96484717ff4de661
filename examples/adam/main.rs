//! Adam with gradient-norm clipping: a full reduction feeds three updates in place, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;

use common::{Outcome, Random, check, fetch, measure};
use gpu_fuse::{Device, Vector};
use kernel::Adam;
use std::process::ExitCode;

fn main() -> ExitCode {
    common::main(&["WEIGHTS"], |device, args| run(device, args.size("WEIGHTS", 200_000, 1..=1 << 30)?))
}

fn run(device: &Device, n: usize) -> Outcome {
    let mut random = Random::default();
    let gradient = random.array(device, [n], -0.1, 0.1)?;
    let mut weights = random.array(device, [n], -0.1, 0.1)?;
    let (mut m, mut v) = (Vector::zeros(device, [n])?, Vector::zeros(device, [n])?);
    let start = fetch(&weights)?;

    println!("A step of Adam on {n} weights");
    let (adam, mut t) = (Adam::USUAL, 0);
    let length = measure(device, || {
        t += 1;
        adam.step(t, &gradient, &mut weights, &mut m, &mut v)
    })?;
    println!("  the gradient's norm is {length:.3}, and at most {} after clipping", adam.max_norm);

    let [expected_weights, expected_m, expected_v] = reference(&adam, t, &fetch(&gradient)?, start);
    check("weights", &weights.to_vec()?, &expected_weights, 1e-5)?;
    check("first moment", &m.to_vec()?, &expected_m, 1e-5)?;
    check("second moment", &v.to_vec()?, &expected_v, 1e-5)
}

/// The weights and both moments after some steps with one gradient.
fn reference(adam: &Adam, steps: i32, gradient: &[f64], mut weights: Vec<f64>) -> [Vec<f64>; 3] {
    let [rate, beta1, beta2, epsilon, max_norm] =
        [adam.rate, adam.beta1, adam.beta2, adam.epsilon, adam.max_norm].map(f64::from);
    let clip = (max_norm / gradient.iter().map(|g| g * g).sum::<f64>().sqrt()).min(1.0);
    let (mut m, mut v) = (vec![0.0; weights.len()], vec![0.0; weights.len()]);
    for t in 1..=steps {
        for (i, g) in gradient.iter().map(|g| g * clip).enumerate() {
            m[i] += (1.0 - beta1) * (g - m[i]);
            v[i] += (1.0 - beta2) * (g * g - v[i]);
            weights[i] -= rate * m[i] / (1.0 - beta1.powi(t)) / ((v[i] / (1.0 - beta2.powi(t))).sqrt() + epsilon);
        }
    }
    [weights, m, v]
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 10)); // Too short a gradient to be clipped.
    common::test(|device| run(device, 5003));
}
