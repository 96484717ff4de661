//! The examples that use gradients. `peers/fitting.py` has the same in JAX.

#[path = "../../../examples/calibration/kernel.rs"]
mod calibration;
#[path = "../../../examples/hmc/kernel.rs"]
mod hmc;
#[path = "../../../examples/lbfgs/kernel.rs"]
mod lbfgs;
#[path = "../../../examples/lbfgs/plain.rs"]
mod newton;
#[path = "../../../examples/calibration/plain.rs"]
mod rod;

use crate::check::{Answer, tabulate};
use crate::common::{Outcome, Random, fetch, widen};
use crate::problem::{FUSED, Problem};
use gpu_fuse::{Matrix, Vector};

/// The size counts the features of all the samples.
pub fn lbfgs(problem: &mut Problem) -> Outcome {
    let (features, penalty, mut random) = (32, 1e-3, Random::default());
    let samples = problem.size.div_ceil(features);
    let (x, truth) = (problem.input::<f64, 2>([samples, features], -1.0..1.0)?, random.values(&[features], -1.0, 1.0)?);
    let label = |i: usize| {
        let odds = (0..features).map(|k| x.at(i * features + k) * truth[k]).sum::<f64>().exp();
        if random.unit() < odds / (1.0 + odds) { 1.0 } else { -1.0 }
    };
    let labels: Vec<f64> = (0..samples).map(label).collect();
    problem.expect_within(1e-3, || vec![newton::fit(&tabulate(x.len(), |i| x.at(i)), &labels, features, penalty)]);
    let on_device = Vector::from_slice(problem.device, &labels)?;
    problem.returning(FUSED, || Ok(lbfgs::fused::fit(&x, &on_device, penalty, 1e-7)?.0));
    problem.export::<f64>("lbfgs", &[&x, &labels], &[features], 1)
}

/// Each contender has its own generator, so the answer is the mean square of the positions.
struct Chains(Matrix<f32>);

impl Answer for Chains {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        vec![fetch(&self.0)?.iter().map(|q| q * q).sum::<f64>() / self.0.len() as f64].error(expected)
    }
}

/// The size counts the dimensions of all the chains.
pub fn hmc(problem: &mut Problem) -> Outcome {
    let (dimensions, proposals, mut random) = (32, 20, gpu_fuse::Random::new(1));
    let start = problem.input::<f32, 2>([dimensions, problem.size.div_ceil(dimensions)], -2.0..2.0)?;
    problem.expect_within(0.02 + 10.0 / (start.len() as f64).sqrt(), || vec![vec![1.0]]);
    let sample = |chains: &mut Chains| hmc::fused::sample(&mut chains.0, 0.6, proposals, &mut random).map(drop);
    problem.in_place(FUSED, || start.to_array().map(Chains), sample);
    problem.export::<f32>("hmc", &[&start], &[1], proposals)
}

/// The size counts the points of the rod.
pub fn calibration(problem: &mut Problem) -> Outcome {
    let (diffusivity, steps) = (0.17, 100);
    let start = problem.input::<f64, 1>([problem.size], 0.0..1.0)?;
    // The peers' inputs are stored as `f32`.
    let end = Vec::from_iter(rod::simulate(&start.to_vec()?, diffusivity, steps).into_iter().map(|u| u as f32));
    let on_device = Vector::from_slice(problem.device, &widen(&end))?;
    problem.expect_within(1e-5, || vec![vec![diffusivity]]);
    problem.returning(FUSED, || Ok(vec![calibration::fused::fit(&start, &on_device, steps, 0.1)?.0]));
    problem.export::<f64>("calibration", &[&start, &end], &[1], steps)
}
