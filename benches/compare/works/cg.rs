//! Conjugate gradients on a 2-D Poisson problem.

use crate::check::{tabulate, total};
use crate::common::Outcome;
use crate::constants::CONVERGED;
use crate::problem::{FUSED, NDARRAY, Problem, UNFUSED};
use crate::real::Real;
use crate::unfused as op;
use crate::zipped::{self, each};
use gpu_fuse::{Float, Result, Vector, fuse};
use ndarray::{Array1, NdFloat};
use rayon::prelude::*;
use std::iter::Sum;

trait Number: Real + NdFloat + Sum {}
impl<T: Real + NdFloat + Sum> Number for T {}

/// A sparse matrix in compressed rows. Unlike the examples', it has the `i32` indices that the Python peers need.
struct Csr<T> {
    values: Vec<T>,
    columns: Vec<i32>,
    offsets: Vec<i32>,
}

impl<T: Number> Csr<T> {
    /// The five-point Laplacian of a square grid.
    fn poisson(side: i32) -> Self {
        let mut matrix = Csr { values: Vec::new(), columns: Vec::new(), offsets: vec![0] };
        for row in 0..side * side {
            let (i, j) = (row / side, row % side);
            for (step, inside) in [(-side, i > 0), (-1, j > 0), (0, true), (1, j + 1 < side), (side, i + 1 < side)] {
                if inside {
                    matrix.values.push(T::of(if step == 0 { 4.0 } else { -1.0 }));
                    matrix.columns.push(row + step);
                }
            }
            matrix.offsets.push(matrix.columns.len() as i32);
        }
        matrix
    }

    fn row(&self, row: usize) -> impl Iterator<Item = (T, usize)> {
        let entries = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        self.values[entries.clone()].iter().zip(&self.columns[entries]).map(|(&value, &at)| (value, at as usize))
    }

    fn row_times(&self, row: usize, x: &[T]) -> T {
        self.row(row).map(|(value, column)| value * x[column]).sum()
    }
}

#[fuse]
fn solve<T: Float>(
    values: &Vector<T>,
    columns: &Vector<i32>,
    offsets: &Vector<i32>,
    b: &Vector<T>,
    x: &mut Vector<T>,
    steps: usize,
) {
    *x = zeros_like(b);
    let (mut r, mut p, mut residual) = (b, b, dot(b, b));
    for _ in 0..steps {
        let q = segment_sum(values * p[columns], offsets);
        let alpha = residual / dot(p, q);
        *x += alpha * p;
        r -= alpha * q;
        let next = dot(r, r);
        if next < CONVERGED as T {
            break;
        }
        p = r + next / residual * p;
        residual = next;
    }
}

fn reference<T: Number>(a: &Csr<T>, mut r: Vec<f64>, steps: usize) -> Vec<f64> {
    let n = r.len();
    let dot = |a: &[f64], b: &[f64]| total(n, |i| a[i] * b[i]);
    let add = |y: &mut [f64], scale: f64, x: &[f64]| y.par_iter_mut().zip(x).for_each(|(y, x)| *y += scale * x);
    let (mut x, mut p) = (vec![0.0; n], r.clone());
    for _ in 0..steps {
        let q = tabulate(n, |row| a.row(row).map(|(value, column)| value.into() * p[column]).sum());
        let before = dot(&r, &r);
        let alpha = before / dot(&p, &q);
        add(&mut x, alpha, &p);
        add(&mut r, -alpha, &q);
        let beta = dot(&r, &r) / before;
        p.par_iter_mut().zip(&r).for_each(|(p, r)| *p = r + beta * *p);
    }
    x
}

fn unfused<T: Number>(
    times: impl Fn(&Vector<T>) -> Result<Vector<T>>,
    b: &Vector<T>,
    steps: usize,
) -> Result<Vector<T>> {
    let (mut x, mut r, mut p) = (Vector::zeros(b.device(), b.shape())?, b.to_array()?, b.to_array()?);
    let mut residual = op::inner(&r, &r)?;
    for _ in 0..steps {
        let q = times(&p)?;
        let alpha = residual / op::inner(&p, &q)?;
        (x, r) = (op::axpy(alpha, &p, &x)?, op::axpy(-alpha, &q, &r)?);
        let next = op::inner(&r, &r)?;
        if next < T::of(CONVERGED) {
            break;
        }
        (p, residual) = (op::axpy(next / residual, &p, &r)?, next);
    }
    Ok(x)
}

fn with_operators<T: Number>(a: &Csr<T>, b: &Array1<T>, steps: usize) -> Array1<T> {
    let (mut x, mut r, mut p, mut residual) = (Array1::zeros(b.len()), b.clone(), b.clone(), b.dot(b));
    for _ in 0..steps {
        let direction = p.as_slice().expect("an owned vector is dense");
        let q = Array1::from_shape_fn(b.len(), |row| a.row_times(row, direction));
        let alpha = residual / p.dot(&q);
        x.scaled_add(alpha, &p);
        r.scaled_add(-alpha, &q);
        let next = r.dot(&r);
        if next < T::of(CONVERGED) {
            break;
        }
        (p, residual) = (p * (next / residual) + &r, next);
    }
    x
}

fn by_hand<T: Number>(threads: bool, a: &Csr<T>, b: &Array1<T>, [x, r, p, q]: &mut [Array1<T>; 4], steps: usize) {
    each!(threads, &mut *x, &mut *r, &mut *p, b; |x, r, p, &b| (*x, *r, *p) = (T::zero(), b, b));
    let mut residual = zipped::dot(threads, b, b);
    for _ in 0..steps {
        let direction = p.as_slice().expect("an owned vector is dense");
        each!(threads, ndarray::indices(b.len()), &mut *q; |row, q| *q = a.row_times(row, direction));
        let alpha = residual / zipped::dot(threads, p, q);
        each!(threads, &mut *r, &*q; |r, &q| *r -= alpha * q);
        let next = zipped::dot(threads, r, r);
        let beta = next / residual;
        each!(threads, &mut *x, &mut *p, &*r; |x, p, &r| (*x, *p) = (*x + alpha * *p, r + beta * *p));
        if next < T::of(CONVERGED) {
            break;
        }
        residual = next;
    }
}

pub fn run<T: Real + NdFloat + Sum>(problem: &mut Problem) -> Outcome {
    let (n, device, steps) = (problem.side().pow(2), problem.device, super::solver_steps(problem));
    let (a, b) = (Csr::<T>::poisson(problem.side() as i32), problem.input::<T, 1>([n], -1.0..1.0)?);
    let (columns, offsets) = (Vector::from_slice(device, &a.columns)?, Vector::from_slice(device, &a.offsets)?);
    let values = Vector::from_slice(device, &a.values)?;
    problem.expect::<T>(|| vec![reference(&a, tabulate(n, |i| b.at(i)), steps)]);
    problem.in_place(FUSED, || b.blank(), |x| solve(&values, &columns, &offsets, &b, x, steps));
    problem.returning(UNFUSED, || unfused(|p| op::sparse_times(&values, &columns, &offsets, p), &b, steps));
    problem.host_returning(NDARRAY, || with_operators(&a, b.host(), steps));
    problem.zipped(|| [(); 4].map(|()| b.host_blank()), |threads, state| by_hand(threads, &a, b.host(), state, steps));
    // The matrix, and three sweeps: `q` from `p`; `r` from `r, q`; `x, p` from `x, p, r`.
    problem.limits((size_of::<T>() + 4) * values.len() + 4 * n + (2 + 3 + 5) * size_of::<T>() * n, steps);
    problem.export::<T>("cg", &[&a.values, &&a.columns[..], &&a.offsets[..], &b], &[n], steps)
}
