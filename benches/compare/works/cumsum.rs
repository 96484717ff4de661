//! The running sum of a vector.

use crate::check::tabulate;
use crate::common::Outcome;
use crate::problem::{FUSED, NDARRAY, Problem, UNFUSED};
use crate::unfused as op;
use crate::zipped::CHUNK;
use gpu_fuse::{Vector, fuse};
use ndarray::{Array1, ArrayView1, ArrayViewMut1, Axis, Zip};
use rayon::prelude::*;

#[fuse]
fn running_sum(x: &Vector<f32>, y: &mut Vector<f32>) {
    *y = cumsum(x);
}

/// On threads, each chunk starts from the sum of those before it.
fn by_hand(threads: bool, x: &Array1<f32>, y: &mut Array1<f32>) {
    let scan = |y: ArrayViewMut1<f32>, x: ArrayView1<f32>, start: f32| {
        Zip::from(y).and(x).fold(start, |sum, y, x| {
            *y = sum + x;
            *y
        });
    };
    if !threads {
        return scan(y.view_mut(), x.view(), 0.0);
    }
    let chunks = || x.axis_chunks_iter(Axis(0), CHUNK).into_par_iter();
    let mut starts: Vec<_> = chunks().map(|chunk| chunk.sum()).collect();
    starts.iter_mut().fold(0.0, |before, total| before + std::mem::replace(total, before));
    let outputs = y.axis_chunks_iter_mut(Axis(0), CHUNK).into_par_iter();
    outputs.zip(chunks()).zip(starts).for_each(|((y, x), start)| scan(y, x, start));
}

pub fn run(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let x = problem.input([n], -1.0..1.0)?;
    problem.expect::<f32>(|| {
        let mut sums = tabulate(n, |i| x.at(i));
        (1..n).for_each(|i| sums[i] += sums[i - 1]);
        vec![sums]
    });
    problem.in_place(FUSED, || x.blank(), |y| running_sum(&x, y));
    problem.returning(UNFUSED, || op::running_total(&x));
    problem.host_returning(NDARRAY, || {
        let mut sums = x.host().clone();
        sums.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
        sums
    });
    problem.zipped(|| x.host_blank(), |threads, y| by_hand(threads, x.host(), y));
    problem.limits(2 * size_of::<f32>() * n, 1);
    problem.export::<f32>("cumsum", &[&x], &[n], 1)
}
