//! What an array library does: a kernel for each operation, results from a pool, and scalars through the host.

use crate::meter::{Meter, Outcome};
use crate::problem::{BETA1, BETA2, CONVERGED, DRIFT, EPSILON, INTEREST, LEARNING_RATE, VOLATILITY, Work};
use gpu_fuse::{Matrix, Result, Vector, fuse};
use std::f32::consts::FRAC_1_SQRT_2;

macro_rules! operations {
    ($($name:ident($($parameter:tt)*) -> [$($result:tt)*] $body:block)*) => {
        $(#[fuse] fn $name($($parameter)*) -> $($result)* $body)*
    };
}

operations! {
    inner(a: &Vector<f32>, b: &Vector<f32>) -> [f32] { dot(a, b) }
    total(x: &Vector<f32>) -> [f32] { sum(x) }
    largest(x: &Vector<f32>) -> [f32] { max(x) }
    diagonal_total(m: &Matrix<f32>) -> [f32] { trace(m) }
    scale(x: &Vector<f32>, s: f32) -> [Vector<f32>] { x * s }
    shift(x: &Vector<f32>, s: f32) -> [Vector<f32>] { x + s }
    plus(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a + b }
    minus(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a - b }
    times(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a * b }
    over(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a / b }
    axpy(s: f32, x: &Vector<f32>, y: &Vector<f32>) -> [Vector<f32>] { s * x + y }
    root(x: &Vector<f32>) -> [Vector<f32>] { sqrt(x) }
    exponential(x: &Vector<f32>) -> [Vector<f32>] { exp(x) }
    logarithm(x: &Vector<f32>) -> [Vector<f32>] { ln(x) }
    normal(x: &Vector<f32>) -> [Vector<f32>] { 0.5 + 0.5 * erf(x * FRAC_1_SQRT_2) }
    exponentials(m: &Matrix<f32>) -> [Matrix<f32>] { exp(m) }
    row_largest(m: &Matrix<f32>) -> [Vector<f32>] { m.max_axis(1) }
    row_total(m: &Matrix<f32>) -> [Vector<f32>] { m.sum_axis(1) }
    row_mean(m: &Matrix<f32>) -> [Vector<f32>] { m.mean_axis(1) }
    row_variance(m: &Matrix<f32>) -> [Vector<f32>] { m.var_axis(1) }
    minus_column(m: &Matrix<f32>, x: &Vector<f32>) -> [Matrix<f32>] { m - x.insert_axis(1) }
    over_column(m: &Matrix<f32>, x: &Vector<f32>) -> [Matrix<f32>] { m / x.insert_axis(1) }
    times_row(m: &Matrix<f32>, x: &Vector<f32>) -> [Matrix<f32>] { m * x }
    plus_row(m: &Matrix<f32>, x: &Vector<f32>) -> [Matrix<f32>] { m + x }
    distance(a: &Matrix<f32>, b: &Matrix<f32>) -> [f32] { max(abs(a - b)) }
    multiply(values: &Vector<f32>, at: &Vector<i32>, offsets: &Vector<i32>, x: &Vector<f32>) -> [Vector<f32>] {
        segment_sum(values * x[at], offsets)
    }
}

#[fuse]
fn relax(u: &Matrix<f32>, next: &mut Matrix<f32>) {
    next[[1..-1, 1..-1]] = 0.25 * (u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]);
}

fn black_scholes(spot: &Vector<f32>, strike: &Vector<f32>, years: &Vector<f32>) -> Result<Vector<f32>> {
    let spread = scale(&root(years)?, VOLATILITY)?;
    let d1 = over(&plus(&logarithm(&over(spot, strike)?)?, &scale(years, DRIFT)?)?, &spread)?;
    let discounted = times(strike, &exponential(&scale(years, -INTEREST)?)?)?;
    minus(&times(spot, &normal(&d1)?)?, &times(&discounted, &normal(&minus(&d1, &spread)?)?)?)
}

fn cg(multiply: impl Fn(&Vector<f32>) -> Result<Vector<f32>>, b: &Vector<f32>, steps: usize) -> Result<Vector<f32>> {
    let (mut x, mut r, mut p) = (Vector::zeros(b.device(), b.shape())?, b.to_array()?, b.to_array()?);
    let mut residual = inner(&r, &r)?;
    for _ in 0..steps {
        let q = multiply(&p)?;
        let alpha = residual / inner(&p, &q)?;
        (x, r) = (axpy(alpha, &p, &x)?, axpy(-alpha, &q, &r)?);
        let next = inner(&r, &r)?;
        if next < CONVERGED {
            break;
        }
        (p, residual) = (axpy(next / residual, &p, &r)?, next);
    }
    Ok(x)
}

pub fn run(meter: &Meter) -> Outcome {
    let (problem, vector, matrix) = (meter.problem, |k| meter.input::<1>(k), |k| meter.input::<2>(k));
    let scale_and_add = |first: usize, factor: &dyn Fn() -> Result<f32>| {
        let (c, d) = (vector(first)?, vector(first + 1)?);
        meter.measure_fresh(|| Ok(plus(&scale(&c, factor()?)?, &d)?))
    };
    match problem.work {
        Work::Dot => vector(0).and_then(|a| vector(1).and_then(|b| scale_and_add(2, &|| inner(&a, &b)))),
        Work::Sum => vector(0).and_then(|a| scale_and_add(1, &|| total(&a))),
        Work::Trace => matrix(0).and_then(|m| scale_and_add(1, &|| diagonal_total(&m))),
        Work::Softmax => {
            let x = vector(0)?;
            meter.measure_fresh(|| {
                let e = exponential(&shift(&x, -largest(&x)?)?)?;
                Ok(scale(&e, total(&e)?.recip())?)
            })
        }
        Work::RowSoftmax => {
            let x = matrix(0)?;
            meter.measure_fresh(|| {
                let e = exponentials(&minus_column(&x, &row_largest(&x)?)?)?;
                Ok(over_column(&e, &row_total(&e)?)?)
            })
        }
        Work::LayerNorm => {
            let (x, gain, bias) = (matrix(0)?, vector(1)?, vector(2)?);
            meter.measure_fresh(|| {
                let deviation = root(&shift(&row_variance(&x)?, EPSILON)?)?;
                let standard = over_column(&minus_column(&x, &row_mean(&x)?)?, &deviation)?;
                Ok(plus_row(&times_row(&standard, &gain)?, &bias)?)
            })
        }
        Work::Adam => {
            let (g, mut m, mut v) = (vector(0)?, vector(1)?, vector(2)?);
            meter.measure(vector(3)?, |p| {
                m = axpy(BETA1, &m, &scale(&g, 1.0 - BETA1)?)?;
                v = axpy(BETA2, &v, &scale(&times(&g, &g)?, 1.0 - BETA2)?)?;
                *p = axpy(-LEARNING_RATE, &over(&m, &shift(&root(&v)?, EPSILON)?)?, p)?;
                Ok(())
            })
        }
        Work::BlackScholes => {
            let inputs = [vector(0)?, vector(1)?, vector(2)?];
            meter.measure_fresh(|| Ok(black_scholes(&inputs[0], &inputs[1], &inputs[2])?))
        }
        Work::Cg => {
            let (b, (values, columns, offsets)) = (vector(0)?, problem.matrix.on(meter.device)?);
            meter.measure_fresh(|| Ok(cg(|p| multiply(&values, &columns, &offsets, p), &b, problem.steps)?))
        }
        Work::Heat => {
            let mut other = matrix(0)?;
            meter.measure(matrix(0)?, |u| {
                for _ in 0..problem.steps {
                    relax(u, &mut other)?;
                    std::mem::swap(u, &mut other);
                    if distance(u, &other)? < CONVERGED {
                        break;
                    }
                }
                Ok(())
            })
        }
    }
}
