//! The two products of a square matrix and a vector.

use crate::check::{tabulate, total};
use crate::common::Outcome;
use crate::problem::{FUSED, NDARRAY, Problem, UNFUSED};
use crate::zipped::each;
use crate::{cublas, unfused as op};
use gpu_fuse::{Matrix, Vector, fuse};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut1, Axis, Zip};
use rayon::prelude::*;

#[fuse]
fn matrix_first(m: &Matrix<f32>, x: &Vector<f32>, y: &mut Vector<f32>) {
    *y = dot(m, x);
}

#[fuse]
fn vector_first(x: &Vector<f32>, m: &Matrix<f32>, y: &mut Vector<f32>) {
    *y = dot(x, m);
}

pub fn matrix_vector(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let (m, x) = (problem.input([n, n], -1.0..1.0)?, problem.input([n], -1.0..1.0)?);
    problem.expect::<f32>(|| vec![tabulate(n, |i| total(n, |j| m.at(i * n + j) * x.at(j)))]);
    problem.in_place(FUSED, || x.blank(), |y| matrix_first(&m, &x, y));
    problem.returning(UNFUSED, || op::matrix_vector(&m, &x));
    problem.host_returning(NDARRAY, || m.host().dot(x.host()));
    problem.zipped(|| x.host_blank(), |threads, y| each!(threads, y, m.host().rows(); |y, row| *y = row.dot(x.host())));
    cublas::product(problem, &m, &x, true);
    problem.limits(size_of::<f32>() * (n + 2) * n, 1);
    problem.export::<f32>("matrix_vector", &[&m, &x], &[n], 1)
}

/// Adds up multiples of the rows, so that the matrix is read in order.
fn add_rows(threads: bool, x: &Array1<f32>, m: &Array2<f32>, y: &mut Array1<f32>) {
    let width = y.len().div_ceil(if threads { rayon::current_num_threads() } else { 1 });
    let band = |(mut y, m): (ArrayViewMut1<f32>, ArrayView2<f32>)| {
        y.fill(0.0);
        Zip::from(x).and(m.rows()).for_each(|&x, row| y.scaled_add(x, &row));
    };
    let bands = y.axis_chunks_iter_mut(Axis(0), width).zip(m.axis_chunks_iter(Axis(1), width));
    if threads { bands.par_bridge().for_each(band) } else { bands.for_each(band) }
}

pub fn vector_matrix(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let (x, m) = (problem.input([n], -1.0..1.0)?, problem.input([n, n], -1.0..1.0)?);
    problem.expect::<f32>(|| vec![tabulate(n, |j| total(n, |i| x.at(i) * m.at(i * n + j)))]);
    problem.in_place(FUSED, || x.blank(), |y| vector_first(&x, &m, y));
    problem.returning(UNFUSED, || op::vector_matrix(&x, &m));
    problem.host_returning(NDARRAY, || x.host().dot(m.host()));
    problem.zipped(|| x.host_blank(), |threads, y| add_rows(threads, x.host(), m.host(), y));
    cublas::product(problem, &m, &x, false);
    problem.limits(size_of::<f32>() * (n + 2) * n, 1);
    problem.export::<f32>("vector_matrix", &[&x, &m], &[n], 1)
}
