//! Scatters, whose targets are random, or else all equal.

use crate::common::Outcome;
use crate::kernels::linear::add_multiple;
use crate::kernels::{number, row_mut};
use crate::problem::{FUSED, PLAIN, Problem};
use gpu_fuse::Vector;
use num_traits::Float;

const BINS: usize = 256;

#[gpu_fuse::fuse]
mod fused {
    use gpu_fuse::{Matrix, Vector};

    /// Counts the values from 0 to 1. All others go to one more bin, which is dropped.
    pub fn histogram(x: &Vector<f32>, counts: &mut Vector<f32>) {
        let n = counts.len();
        let bins = if x >= 0.0 && x <= 1.0 { ((x * n as f32) as usize).min(n - 1) } else { n };
        *counts = bincount(bins, n + 1)[..n] as f32;
    }

    pub fn counts(bins: &Vector<u32>, counts: &mut Vector<f32>) {
        *counts = bincount(bins, counts.len()) as f32;
    }

    pub fn centres(points: &Matrix<f32>, labels: &Vector<u32>, centres: &mut Matrix<f32>) {
        let mut sums = zeros_like(centres);
        sums[labels] += points;
        *centres = sums / bincount(labels, centres.shape()[0]).max(1).insert_axis(1) as f32;
    }
}

fn plain_counts<T: Float>(bins: impl Iterator<Item = usize>, out: &mut [T]) {
    let mut counts = vec![0_usize; out.len()];
    bins.for_each(|bin| counts[bin] += 1);
    out.iter_mut().zip(counts).for_each(|(out, count)| *out = number(count as f64));
}

pub fn histogram(problem: &mut Problem, are_equal: bool) -> Outcome {
    let x = problem.input([problem.size], if are_equal { 0.3..0.3 } else { -0.01..1.01 })?;
    let (data, device) = (x.to_vec()?, problem.device);
    let inside = || data.iter().filter(|x| (0.0..=1.0).contains(*x));
    let bins = || inside().map(|x| ((x * BINS as f32) as usize).min(BINS - 1));
    problem.expect::<f32>(|| {
        let mut counts = vec![0.0; BINS];
        plain_counts(bins(), &mut counts);
        vec![counts]
    });
    problem.in_place(FUSED, || Vector::zeros(device, [BINS]), |counts| fused::histogram(&x, counts));
    problem.host_in_place(PLAIN, || vec![0_f32; BINS], |counts| plain_counts(bins(), counts));
    problem.export::<f32>("histogram", &[&x], &[BINS], 1)
}

/// So many indices below `end`.
fn indices(problem: &mut Problem, count: usize, end: usize, are_equal: bool) -> Outcome<(Vec<u32>, Vector<u32>)> {
    let random = problem.input::<f32, 1>([count], 0.0..if are_equal { 1.0 } else { end as f32 })?;
    let indices = Vec::from_iter((0..count).map(|i| (random.at(i) as u32).min(end as u32 - 1)));
    let on_device = Vector::from_slice(problem.device, &indices)?;
    Ok((indices, on_device))
}

/// A histogram whose bins are given.
pub fn bincount(problem: &mut Problem, are_equal: bool) -> Outcome {
    let (bins, on_device) = indices(problem, problem.size, BINS, are_equal)?;
    let bins = || bins.iter().map(|&bin| bin as usize);
    let mut state = problem.state::<f32, 1>([(BINS, 0.0..1.0)])?;
    state.expect(|[counts]| plain_counts(bins(), counts)).on_host(PLAIN, |[counts]| plain_counts(bins(), counts));
    state.fused(|[counts]| fused::counts(&on_device, counts));
    Ok(())
}

fn plain_centres<T: Float>([points, centres]: [&mut [T]; 2], labels: &[u32]) {
    let dimensions = points.len() / labels.len();
    let mut counts = vec![0_usize; centres.len() / dimensions];
    centres.fill(T::zero());
    for (point, &label) in points.chunks_exact(dimensions).zip(labels) {
        add_multiple(row_mut(centres, dimensions, label as usize), T::one(), point);
        counts[label as usize] += 1;
    }
    for (centre, count) in centres.chunks_exact_mut(dimensions).zip(counts) {
        centre.iter_mut().for_each(|x| *x = *x / number(count.max(1) as f64));
    }
}

/// The size counts the elements of the points.
pub fn kmeans_update(problem: &mut Problem, are_equal: bool) -> Outcome {
    let (k, dimensions) = (64, 16);
    let n = problem.size.div_ceil(dimensions);
    let (labels, on_device) = indices(problem, n, k, are_equal)?;
    let mut state = problem.state::<f32, 2>([(n * dimensions, 0.0..1.0), (k * dimensions, 0.0..1.0)])?;
    state.expect(|arrays| plain_centres(arrays, &labels)).on_host(PLAIN, |arrays| plain_centres(arrays, &labels));
    state.fused(|[points, centres]| {
        fused::centres(&points.reshape([n, dimensions])?, &on_device, &mut centres.reshape_mut([k, dimensions])?)
    });
    Ok(())
}
