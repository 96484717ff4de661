//! Layer norm and RMSNorm of each row.

#[path = "../../../examples/norm/kernel.rs"]
pub mod kernel;

use super::rows::{self, ViaF32, column};
use crate::check::tabulate;
use crate::common::Outcome;
use crate::constants::EPSILON;
use crate::problem::{FUSED, Problem, UNFUSED};
use crate::unfused as op;
use ndarray::{Array2, ArrayView1, ArrayViewMut1, Axis, Zip};

fn root_mean_square(x: ArrayView1<f32>) -> f32 {
    (x.dot(&x) / x.len() as f32 + EPSILON).sqrt()
}

pub fn layer_norm<T: ViaF32>(problem: &mut Problem, width: usize) -> Outcome {
    let Some(shape) = rows::shape(problem, width) else { return Ok(()) };
    let x = problem.input::<T, 2>(shape, -1.0..3.0)?;
    let (gain, bias) = (problem.input::<T, 1>([width], 0.5..1.5)?, problem.input::<T, 1>([width], -1.0..1.0)?);
    problem.expect::<T>(|| {
        let means = rows::totals(&x, |_, x| x / width as f64);
        let variances = rows::totals(&x, |row, x| (x - means[row]).powi(2) / width as f64);
        let standard = |i| (x.at(i) - means[i / width]) / (variances[i / width] + EPSILON as f64).sqrt();
        vec![tabulate(x.len(), |i| standard(i) * gain.at(i % width) + bias.at(i % width))]
    });
    problem.in_place(FUSED, || x.blank(), |y| kernel::layer_norm(&x, &gain, &bias, y));
    problem.returning(UNFUSED, || {
        let deviation = op::root(&op::shift(&op::row_variance(&x)?, T::of(EPSILON))?)?;
        let standard = op::over_column(&op::minus_column(&x, &op::row_mean(&x)?)?, &deviation)?;
        op::plus_row(&op::times_row(&standard, &gain)?, &bias)
    });
    let (gains, biases) = (gain.to_host::<f32>(), bias.to_host::<f32>());
    let matrix = |x: &Array2<f32>| {
        let centred = x - &column(x.sum_axis(Axis(1)) / width as f32);
        let deviation = column(centred.map_axis(Axis(1), root_mean_square));
        centred / deviation * &gains + &biases
    };
    let row = |mut y: ArrayViewMut1<f32>, x: ArrayView1<f32>| {
        let mean = x.sum() / width as f32;
        y.zip_mut_with(&x, |y, x| *y = x - mean);
        let factor = root_mean_square(y.view()).recip();
        Zip::from(y).and(&gains).and(&biases).for_each(|y, gain, bias| *y = *y * factor * gain + bias);
    };
    rows::enter_ndarray(problem, &x, matrix, row);
    problem.limits(2 * size_of::<T>() * x.len(), 1);
    problem.export::<T>("layer_norm", &[&x, &gain, &bias], &shape, 1)
}

pub fn rms_norm<T: ViaF32>(problem: &mut Problem, width: usize) -> Outcome {
    let Some(shape) = rows::shape(problem, width) else { return Ok(()) };
    let (x, gain) = (problem.input::<T, 2>(shape, -1.0..3.0)?, problem.input::<T, 1>([width], 0.5..1.5)?);
    problem.expect::<T>(|| {
        let squares = rows::totals(&x, |_, x| x * x / width as f64);
        vec![tabulate(x.len(), |i| x.at(i) / (squares[i / width] + EPSILON as f64).sqrt() * gain.at(i % width))]
    });
    problem.in_place(FUSED, || x.blank(), |y| kernel::rms_norm(&x, &gain, y));
    problem.returning(UNFUSED, || {
        let size = op::root(&op::shift(&op::row_mean(&op::squares(&x)?)?, T::of(EPSILON))?)?;
        op::times_row(&op::over_column(&x, &size)?, &gain)
    });
    let gains = gain.to_host::<f32>();
    let matrix = |x: &Array2<f32>| x / &column(x.map_axis(Axis(1), root_mean_square)) * &gains;
    let row = |y: ArrayViewMut1<f32>, x: ArrayView1<f32>| {
        let factor = root_mean_square(x).recip();
        Zip::from(y).and(x).and(&gains).for_each(|y, x, gain| *y = x * factor * gain);
    };
    rows::enter_ndarray(problem, &x, matrix, row);
    problem.limits(2 * size_of::<T>() * x.len(), 1);
    problem.export::<T>("rms_norm", &[&x, &gain], &shape, 1)
}
