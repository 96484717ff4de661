//! Softmax of a vector and of each row, and cross-entropy with its gradient.

#[path = "../../../examples/softmax/kernel.rs"]
mod kernel;

use super::rows::{self, ViaF32, column};
use crate::check::{tabulate, total};
use crate::common::{Outcome, Random};
use crate::problem::{FUSED, NDARRAY, Problem, UNFUSED};
use crate::unfused as op;
use crate::zipped::{self, each};
use gpu_fuse::{Vector, fuse};
use ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, Axis, s};

/// An array larger than this does not stay on the chip between two sweeps.
const ON_CHIP_BYTES: usize = 32 << 20;

#[fuse]
fn vector_softmax(x: &Vector<f32>, y: &mut Vector<f32>) {
    let e = exp(x - max(x));
    *y = e / sum(e);
}

fn largest(x: ArrayView1<f32>) -> f32 {
    x.fold(f32::NEG_INFINITY, |most, &x| most.max(x))
}

fn by_hand(threads: bool, x: &Array1<f32>, y: &mut Array1<f32>) {
    let most = zipped::reduce(threads, x.len(), |part| largest(x.slice(s![part])), f32::max);
    each!(threads, &mut *y, x; |y, x| *y = (x - most).exp());
    let factor = zipped::sum(threads, y).recip();
    each!(threads, y; |y| *y *= factor);
}

pub fn of_vector(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let x = problem.input([n], -1.0..1.0)?;
    problem.expect::<f32>(|| {
        let sum = total(n, |i| x.at(i).exp());
        vec![tabulate(n, |i| x.at(i).exp() / sum)]
    });
    problem.in_place(FUSED, || x.blank(), |y| vector_softmax(&x, y));
    problem.returning(UNFUSED, || {
        let e = op::exponential(&op::shift(&x, -op::largest(&x)?)?)?;
        op::scale(&e, op::total(&e)?.recip())
    });
    problem.host_returning(NDARRAY, || {
        let e = (x.host() - largest(x.host().view())).mapv_into(f32::exp);
        let sum = e.sum();
        e / sum
    });
    problem.zipped(|| x.host_blank(), |threads, y| by_hand(threads, x.host(), y));
    let bytes = size_of::<f32>() * n;
    problem.limits(if bytes > ON_CHIP_BYTES { 3 * bytes } else { 2 * bytes }, 1);
    problem.export::<f32>("softmax", &[&x], &[n], 1)
}

pub fn of_rows<T: ViaF32>(problem: &mut Problem, width: usize) -> Outcome {
    let Some(shape) = rows::shape(problem, width) else { return Ok(()) };
    let x = problem.input::<T, 2>(shape, -4.0..4.0)?;
    problem.expect::<T>(|| {
        let sums = rows::totals(&x, |_, x| x.exp());
        vec![tabulate(x.len(), |i| x.at(i).exp() / sums[i / width])]
    });
    problem.in_place(FUSED, || x.blank(), |y| kernel::softmax(&x, y));
    problem.returning(UNFUSED, || {
        let e = op::exponentials(&op::minus_column(&x, &op::row_largest(&x)?)?)?;
        op::over_column(&e, &op::row_total(&e)?)
    });
    let matrix = |x: &Array2<f32>| {
        let e = (x - &column(x.map_axis(Axis(1), largest))).mapv_into(f32::exp);
        let sums = column(e.sum_axis(Axis(1)));
        e / sums
    };
    let row = |mut y: ArrayViewMut1<f32>, x: ArrayView1<f32>| {
        let most = largest(x);
        y.zip_mut_with(&x, |y, x| *y = (x - most).exp());
        y *= y.sum().recip();
    };
    rows::enter_ndarray(problem, &x, matrix, row);
    problem.limits(2 * size_of::<T>() * x.len(), 1);
    problem.export::<T>("row_softmax", &[&x], &shape, 1)
}

pub fn cross_entropy(problem: &mut Problem) -> Outcome {
    let Some([count, width]) = rows::shape(problem, rows::width(problem)) else { return Ok(()) };
    let (x, mut random) = (problem.input([count, width], -5.0..5.0)?, Random::default());
    let classes: Vec<_> = (0..count).map(|_| random.below(width)).collect();
    let labels = Vector::from_slice(problem.device, &classes)?;
    problem.expect::<f32>(|| {
        let sums = rows::totals(&x, |_, x| x.exp());
        let probability = |i| x.at(i).exp() / sums[i / width];
        let loss = -total(count, |row| probability(row * width + classes[row]).ln()) / count as f64;
        let slope = |i| (probability(i) - f64::from(i % width == classes[i / width])) / count as f64;
        vec![vec![loss], tabulate(x.len(), slope)]
    });
    problem.returning(FUSED, || kernel::cross_entropy(&x, &labels));
    problem.returning(UNFUSED, || {
        let shifted = op::minus_column(&x, &op::row_largest(&x)?)?;
        let e = op::exponentials(&shifted)?;
        let sums = op::row_total(&e)?;
        let gradient = op::minus_one_hot(&op::over_column(&e, &sums)?, &labels, 1.0 / count as f32)?;
        let at_label = op::take(&shifted.reshape([x.len()])?, width, &labels)?;
        Ok((op::total(&op::minus(&op::logarithm(&sums)?, &at_label)?)? / count as f32, gradient))
    });
    Ok(())
}
