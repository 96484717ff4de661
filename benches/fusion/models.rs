//! The examples without loops, against a launch for each operation.

#[path = "../../examples/adam/kernel.rs"]
mod adam;
#[path = "../../examples/centroids/kernel.rs"]
mod centroids;
#[path = "../../examples/nbody/kernel.rs"]
mod nbody;
#[path = "../../examples/norm/kernel.rs"]
mod norm;
#[path = "../../examples/softmax/kernel.rs"]
mod softmax;

use crate::common::{Outcome, Random, agree, fetch};
use crate::harness::Suite;
use crate::ops::*;
use crate::report::{FUSED, NDARRAY, UNFUSED};
use gpu_fuse::{Array, Float, Matrix, Result, Vector};
use ndarray::{Array2, Axis};

const TABLE: &str = "models";

pub fn bench(suite: &mut Suite) -> Outcome {
    let shape = suite.size([4096, 1024], [16, 100]);
    softmaxes(suite, shape)?;
    norms(suite, shape)?;
    adam_step(suite)?;
    nbody_step(suite)?;
    nearest_centroids(suite)
}

fn softmaxes(suite: &mut Suite, [rows, classes]: [usize; 2]) -> Outcome {
    let mut random = Random::default();
    let x = random.array(&suite.device, [rows, classes], -5.0, 5.0)?;
    let labels = Vector::from_slice(&suite.device, &(0..rows).map(|_| random.below(classes)).collect::<Vec<_>>())?;
    let host = Array2::from_shape_vec([rows, classes], x.to_vec()?)?;
    let unfused = || -> Result<_> {
        let maxima = row_max(&x)?;
        let shifted = minus_column(&x, &maxima)?;
        let e = exponential(&shifted)?;
        let totals = row_sum(&e)?;
        Ok((over_column(&e, &totals)?, shifted, totals))
    };

    let mut row = suite.row(TABLE, format!("softmax {rows}x{classes}"));
    row.rival(FUSED, || softmax::softmax(&x))?;
    row.rival(UNFUSED, || Ok(unfused()?.0))?;
    row.rival(NDARRAY, || {
        let maxima = host.map_axis(Axis(1), |row| row.fold(f32::NEG_INFINITY, |a, &b| a.max(b)));
        let e = (&host - &maxima.insert_axis(Axis(1))).mapv_into(f32::exp);
        let totals = e.sum_axis(Axis(1));
        Ok(e / &totals.insert_axis(Axis(1)))
    })?;

    let mut row = suite.row(TABLE, format!("cross-entropy {rows}x{classes}"));
    row.rival(FUSED, || Ok(softmax::cross_entropy(&x, &labels)?.0))?;
    row.rival(UNFUSED, || {
        let (probabilities, shifted, totals) = unfused()?;
        let _gradient = minus_one_hot(&probabilities, &labels, 1.0 / rows as f32)?;
        let flat = shifted.reshape([rows * classes])?;
        let (at_label, logs) = (take(&flat, classes, &labels)?, logarithm(&totals)?);
        let losses = minus(&logs, &at_label)?;
        mean_on_device(&losses)
    })
}

fn unfused_rms_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>) -> Result<Matrix<T>> {
    let squares = square(x)?;
    let means = row_mean(&squares)?;
    let scales = inverse_root(&means, norm::EPSILON)?;
    let scaled = times_column(x, &scales)?;
    times_row(&scaled, gain)
}

fn norms(suite: &mut Suite, [rows, width]: [usize; 2]) -> Outcome {
    let mut random = Random::default();
    let x = random.array(&suite.device, [rows, width], -1.0, 3.0)?;
    let gain = random.array(&suite.device, [width], 0.5, 1.5)?;
    let bias = random.array(&suite.device, [width], -0.5, 0.5)?;

    let mut row = suite.row(TABLE, format!("layer norm {rows}x{width}"));
    row.rival(FUSED, || norm::layer_norm(&x, &gain, &bias, norm::EPSILON))?;
    row.rival(UNFUSED, || {
        let means = row_mean(&x)?;
        let scaled = unfused_rms_norm(&minus_column(&x, &means)?, &gain)?;
        plus_row(&scaled, &bias)
    })?;

    let (x, gain) = norm::to_bf16(&x, &gain)?;
    // Unfused code rounds to bf16 after every operation.
    let mut row = suite.row(TABLE, format!("RMSNorm in bf16 {rows}x{width}")).within(0.02);
    row.rival(FUSED, || norm::rms_norm(&x, &gain, norm::EPSILON))?;
    row.rival(UNFUSED, || unfused_rms_norm(&x, &gain))
}

/// For rivals that update a state in place, which must be the same after one step from `start`.
fn in_place<const R: usize, const N: usize>(
    suite: &mut Suite,
    name: String,
    start: impl Fn() -> Result<[Array<f32, R>; N]>,
    fused: impl Fn(&mut [Array<f32, R>; N]) -> Result<()>,
    unfused: impl Fn(&mut [Array<f32, R>; N]) -> Result<()>,
) -> Outcome {
    let (mut ours, mut theirs) = (start()?, start()?);
    fused(&mut ours)?;
    unfused(&mut theirs)?;
    for (ours, theirs) in ours.iter().zip(&theirs) {
        agree(&name, &theirs.to_vec()?, &fetch(ours)?, 1e-3)?;
    }
    let mut row = suite.row(TABLE, name);
    row.time(FUSED, || fused(&mut ours));
    row.time(UNFUSED, || unfused(&mut theirs));
    Ok(())
}

fn adam_step(suite: &mut Suite) -> Outcome {
    let (n, device) = (suite.size(1 << 22, 2000), suite.device.clone());
    let gradient = Random::default().array(&device, [n], 0.01, 0.1)?;
    let (adam, t) = (adam::Adam::USUAL, 10);
    let zeros = || Vector::zeros(&device, [n]);
    in_place(
        suite,
        format!("Adam {n} weights"),
        || Ok([zeros()?, zeros()?, zeros()?]),
        |[weights, m, v]| adam.step(t, &gradient, weights, m, v).map(drop),
        |[weights, m, v]| {
            let length = norm_on_device(&gradient)?;
            let factor = clip_factor(&length, adam.max_norm)?;
            let g = times_scalar(&gradient, &factor)?;
            let squares = times(&g, &g)?;
            axpby(1.0 - adam.beta1, &g, adam.beta1, m)?;
            axpby(1.0 - adam.beta2, &squares, adam.beta2, v)?;
            let spread = root_plus(v, 1.0 / (1.0 - adam.beta2.powi(t)), adam.epsilon)?;
            let direction = over(m, &spread)?;
            axpby(-adam.rate / (1.0 - adam.beta1.powi(t)), &direction, 1.0, weights)
        },
    )
}

fn nbody_step(suite: &mut Suite) -> Outcome {
    let (n, dt, device) = (suite.size(1024, 40), 1e-3, suite.device.clone());
    let mut random = Random::default();
    let start = random.array(&device, [n, 3], -1.0, 1.0)?;
    let mass = random.array(&device, [n], 0.0, 2.0 / n as f32)?;
    let advance = |y: &mut Matrix<f32>, slope: &Matrix<f32>| {
        let (slope, mut y) = (slope.reshape([3 * n])?, y.reshape_mut([3 * n])?);
        axpby(dt, &slope, 1.0, &mut y)
    };
    in_place(
        suite,
        format!("n-body {n} bodies"),
        || Ok([start.to_array()?, Matrix::zeros(&device, [n, 3])?]),
        |[position, velocity]| nbody::step(position, velocity, &mass, dt),
        |[position, velocity]| {
            let towards = differences(position, position)?;
            let squares = squared_lengths(&towards)?;
            let nearness = inverse_cube_of_root(&squares, nbody::SOFTENING)?;
            let pulls = times_row(&nearness, &mass)?;
            advance(velocity, &weighted_sums(&towards, &pulls)?)?;
            advance(position, velocity)
        },
    )
}

fn nearest_centroids(suite: &mut Suite) -> Outcome {
    let [n, k, dimensions] = suite.size([16_384, 16, 32], [100, 4, 8]);
    let mut random = Random::default();
    let points = random.array(&suite.device, [n, dimensions], -1.0, 1.0)?;
    let centres = random.array(&suite.device, [k, dimensions], -1.0, 1.0)?;

    let mut row = suite.row(TABLE, format!("nearest centroid {n}x{k}x{dimensions}"));
    row.rival(FUSED, || Ok(centroids::assign(&points, &centres)?.1))?;
    row.rival(UNFUSED, || {
        let offsets = differences(&points, &centres)?;
        let distances = squared_lengths(&offsets)?;
        let (_nearest, least) = (row_argmin(&distances)?, row_min(&distances)?);
        sum_on_device(&least)
    })
}
