//! The right answers, in plain `f64` loops.

use crate::meter::CHECKED_CALLS;
use crate::problem::*;
use crate::tasks::Work;
use rayon::prelude::*;

fn tabulate(len: usize, element: impl Fn(usize) -> f64 + Sync + Send) -> Vec<f64> {
    (0..len).into_par_iter().map(element).collect()
}

fn total(len: usize, term: impl Fn(usize) -> f64 + Sync + Send) -> f64 {
    (0..len).into_par_iter().map(term).sum()
}

/// What the output holds after [`CHECKED_CALLS`] calls.
pub fn answer(problem: &Problem) -> Vec<f64> {
    let (len, width) = (problem.len(), problem.shape[problem.shape.len() - 1]);
    let input = |k: usize, index: usize| problem.inputs[k].at(index);
    let scale_and_add = |scale: f64, c: usize| tabulate(len, |i| scale * input(c, i) + input(c + 1, i));
    let row_totals = |term: &(dyn Fn(usize, f64) -> f64 + Sync)| {
        tabulate(len / width, |row| total(width, |column| term(row, input(0, row * width + column))))
    };
    match problem.task.work {
        Work::Dot => scale_and_add(total(len, |i| input(0, i) * input(1, i)), 2),
        Work::Sum => scale_and_add(total(len, |i| input(0, i)), 1),
        Work::Trace => {
            let side = problem.inputs[0].shape[0];
            scale_and_add(total(side, |i| input(0, i * side + i)), 1)
        }
        Work::Softmax | Work::RowSoftmax => {
            let totals = row_totals(&|_, x| x.exp());
            tabulate(len, |i| input(0, i).exp() / totals[i / width])
        }
        Work::LayerNorm => {
            let means = row_totals(&|_, x| x / width as f64);
            let variances = row_totals(&|row, x| (x - means[row]).powi(2) / width as f64);
            tabulate(len, |i| {
                let (row, column) = (i / width, i % width);
                (input(0, i) - means[row]) / (variances[row] + EPSILON as f64).sqrt() * input(1, column)
                    + input(2, column)
            })
        }
        Work::RmsNorm => {
            let squares = row_totals(&|_, x| x * x / width as f64);
            tabulate(len, |i| input(0, i) / (squares[i / width] + EPSILON as f64).sqrt() * input(1, i % width))
        }
        Work::MatrixVector => tabulate(len, |i| total(len, |j| input(0, i * len + j) * input(1, j))),
        Work::VectorMatrix => tabulate(len, |j| total(len, |i| input(0, i) * input(1, i * len + j))),
        Work::Cumsum => {
            let mut sums = tabulate(len, |i| input(0, i));
            (1..len).for_each(|i| sums[i] += sums[i - 1]);
            sums
        }
        Work::Adam => tabulate(len, |i| adam([0, 1, 2, 3].map(|k| input(k, i)))),
        Work::BlackScholes => tabulate(len, |i| call_price([0, 1, 2].map(|k| input(k, i)))),
        Work::Cg => cg(&problem.matrix, tabulate(len, |i| input(0, i)), problem.steps),
        Work::Heat => (0..CHECKED_CALLS * problem.steps).fold(tabulate(len, |i| input(0, i)), |u, _| {
            tabulate(len, |i| match [i / width, i % width].iter().all(|k| (1..width - 1).contains(k)) {
                true => (u[i - width] + u[i + width] + u[i - 1] + u[i + 1]) / 4.0,
                false => u[i],
            })
        }),
    }
}

fn adam([g, mut m, mut v, mut p]: [f64; 4]) -> f64 {
    let [beta1, beta2, rate, epsilon] = [BETA1, BETA2, LEARNING_RATE, EPSILON].map(f64::from);
    for _ in 0..CHECKED_CALLS {
        m += (1.0 - beta1) * (g - m);
        v += (1.0 - beta2) * (g * g - v);
        p -= rate * m / (v.sqrt() + epsilon);
    }
    p
}

fn call_price([spot, strike, years]: [f64; 3]) -> f64 {
    let normal = |x: f64| 0.5 * libm::erfc(-x / 2f64.sqrt());
    let (discounted, spread) = (strike * (-INTEREST as f64 * years).exp(), VOLATILITY as f64 * years.sqrt());
    let middle = (spot / discounted).ln() / spread;
    spot * normal(middle + spread / 2.0) - discounted * normal(middle - spread / 2.0)
}

fn cg(matrix: &Csr, mut r: Vec<f64>, steps: usize) -> Vec<f64> {
    let len = r.len();
    let dot = |a: &[f64], b: &[f64]| total(len, |i| a[i] * b[i]);
    let add = |y: &mut [f64], scale: f64, x: &[f64]| y.par_iter_mut().zip(x).for_each(|(y, x)| *y += scale * x);
    let (mut x, mut p) = (vec![0.0; len], r.clone());
    for _ in 0..steps {
        let q = tabulate(len, |row| matrix.row(row).map(|(value, column)| value as f64 * p[column]).sum());
        let before = dot(&r, &r);
        let alpha = before / dot(&p, &q);
        add(&mut x, alpha, &p);
        add(&mut r, -alpha, &q);
        let beta = dot(&r, &r) / before;
        p.par_iter_mut().zip(&r).for_each(|(p, r)| *p = r + beta * *p);
    }
    x
}
