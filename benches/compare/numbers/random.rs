//! Each contender has its own generator, so answers are checked by their statistics.

#[path = "../../../examples/pricing/kernel.rs"]
mod kernel;
#[path = "../../../examples/pricing/plain.rs"]
mod plain;

use crate::check::{Answer, total};
use crate::common::Outcome;
use crate::problem::{FUSED, PLAIN, Problem};
use crate::real::Real;
use gpu_fuse::{Float, Random, Vector, fuse};
use kernel::CONTRACT;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, StandardNormal};

#[fuse]
fn fill<T: Float>(x: &mut Vector<T>, random: &mut gpu_fuse::Random) {
    *x = random.normal(x.shape());
}

/// Its answer is its first two moments.
struct Sample<A>(A);

fn moments<T: Real>(x: &[T]) -> Vec<f64> {
    Vec::from([1, 2].map(|power| total(x.len(), |i| x[i].into().powi(power)) / x.len() as f64))
}

impl<T: Real> Answer for Sample<Vec<T>> {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        moments(&self.0).error(expected)
    }
}

impl<T: Real> Answer for Sample<Vector<T>> {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        moments(&self.0.to_vec()?).error(expected)
    }
}

pub fn normals<T: Real + Float>(problem: &mut Problem) -> Outcome
where
    StandardNormal: Distribution<T>,
{
    let (n, device) = (problem.size, problem.device.clone());
    let (mut random, mut generator) = (Random::new(1), StdRng::seed_from_u64(1));
    problem.expect_within(7.0 / (n as f64).sqrt(), || vec![vec![0.0, 1.0]]);
    problem.in_place(FUSED, || Vector::<T>::zeros(&device, [n]).map(Sample), |x| fill(&mut x.0, &mut random));
    problem.host_in_place(
        PLAIN,
        || Sample(vec![T::of(0.0); n]),
        |x| x.0.fill_with(|| generator.sample(StandardNormal)),
    );
    Ok(())
}

/// The size counts the steps of all the paths.
pub fn pricing(problem: &mut Problem) -> Outcome {
    let (paths, device, mut random) = (problem.size.div_ceil(CONTRACT.steps), problem.device.clone(), Random::new(1));
    // A payoff's standard deviation is 1.4 times the price.
    problem.expect_within(9.0 / (paths as f64).sqrt(), || vec![vec![plain::price(&CONTRACT, 2 * paths)]]);
    problem.returning(FUSED, || Ok(kernel::price(&device, &CONTRACT, paths, &mut random)?.0));
    problem.host_returning(PLAIN, || plain::price::<f32>(&CONTRACT, paths));
    Ok(())
}
