//! What an array library does: a kernel for each operation, results from a pool, and scalars through the host.

use crate::meter::{Meter, Outcome};
use crate::problem::{BETA1, BETA2, CONVERGED, DRIFT, EPSILON, INTEREST, LEARNING_RATE, VOLATILITY};
use crate::real::{Precision, Real};
use crate::tasks::Work;
use gpu_fuse::{Float, Matrix, Result, Vector, bf16, fuse};
use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::{Div, Neg};

macro_rules! operations {
    ($($name:ident $(<$element:ident>)? ($($parameter:tt)*) -> [$($result:tt)*] $body:block)*) => {
        $(#[fuse] fn $name $(<$element: Float>)? ($($parameter)*) -> $($result)* $body)*
    };
}

operations! {
    inner<T>(a: &Vector<T>, b: &Vector<T>) -> [T] { dot(a, b) }
    total(x: &Vector<f32>) -> [f32] { sum(x) }
    largest(x: &Vector<f32>) -> [f32] { max(x) }
    diagonal_total(m: &Matrix<f32>) -> [f32] { trace(m) }
    scale(x: &Vector<f32>, s: f32) -> [Vector<f32>] { x * s }
    shift<T>(x: &Vector<T>, s: T) -> [Vector<T>] { x + s }
    plus(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a + b }
    minus(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a - b }
    times(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a * b }
    over(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a / b }
    axpy<T>(s: T, x: &Vector<T>, y: &Vector<T>) -> [Vector<T>] { s * x + y }
    root<T>(x: &Vector<T>) -> [Vector<T>] { sqrt(x) }
    exponential(x: &Vector<f32>) -> [Vector<f32>] { exp(x) }
    logarithm(x: &Vector<f32>) -> [Vector<f32>] { ln(x) }
    normal(x: &Vector<f32>) -> [Vector<f32>] { 0.5 + 0.5 * erf(x * FRAC_1_SQRT_2) }
    exponentials<T>(m: &Matrix<T>) -> [Matrix<T>] { exp(m) }
    row_largest<T>(m: &Matrix<T>) -> [Vector<T>] { m.max_axis(1) }
    row_total<T>(m: &Matrix<T>) -> [Vector<T>] { m.sum_axis(1) }
    row_mean<T>(m: &Matrix<T>) -> [Vector<T>] { m.mean_axis(1) }
    row_variance<T>(m: &Matrix<T>) -> [Vector<T>] { m.var_axis(1) }
    minus_column<T>(m: &Matrix<T>, x: &Vector<T>) -> [Matrix<T>] { m - x.insert_axis(1) }
    over_column<T>(m: &Matrix<T>, x: &Vector<T>) -> [Matrix<T>] { m / x.insert_axis(1) }
    times_row<T>(m: &Matrix<T>, x: &Vector<T>) -> [Matrix<T>] { m * x }
    plus_row<T>(m: &Matrix<T>, x: &Vector<T>) -> [Matrix<T>] { m + x }
    squares<T>(m: &Matrix<T>) -> [Matrix<T>] { m * m }
    matrix_vector(m: &Matrix<f32>, x: &Vector<f32>) -> [Vector<f32>] { dot(m, x) }
    vector_matrix(x: &Vector<f32>, m: &Matrix<f32>) -> [Vector<f32>] { dot(x, m) }
    running_total(x: &Vector<f32>) -> [Vector<f32>] { cumsum(x) }
    distance(a: &Matrix<f32>, b: &Matrix<f32>) -> [f32] { max(abs(a - b)) }
    multiply<T>(values: &Vector<T>, at: &Vector<i32>, offsets: &Vector<i32>, x: &Vector<T>) -> [Vector<T>] {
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

fn cg<T: Real + Neg<Output = T> + Div<Output = T>>(
    multiply: impl Fn(&Vector<T>) -> Result<Vector<T>>,
    b: &Vector<T>,
    steps: usize,
) -> Result<Vector<T>> {
    let (mut x, mut r, mut p) = (Vector::zeros(b.device(), b.shape())?, b.to_array()?, b.to_array()?);
    let mut residual = inner(&r, &r)?;
    for _ in 0..steps {
        let q = multiply(&p)?;
        let alpha = residual / inner(&p, &q)?;
        (x, r) = (axpy(alpha, &p, &x)?, axpy(-alpha, &q, &r)?);
        let next = inner(&r, &r)?;
        if next < T::of(CONVERGED) {
            break;
        }
        (p, residual) = (axpy(next / residual, &p, &r)?, next);
    }
    Ok(x)
}

pub fn run(meter: &Meter) -> Outcome {
    match meter.problem.task.precision {
        Precision::Bf16 => run_in::<bf16>(meter),
        Precision::F32 => run_in::<f32>(meter),
        Precision::F64 => run_in::<f64>(meter),
    }
}

/// Only the generic operations take `T`. The other work is always in `f32`.
fn run_in<T: Real + Neg<Output = T> + Div<Output = T>>(meter: &Meter) -> Outcome {
    let (problem, vector, matrix) = (meter.problem, |k| meter.input::<f32, 1>(k), |k| meter.input::<f32, 2>(k));
    let scale_and_add = |first: usize, factor: &dyn Fn() -> Result<f32>| {
        let (c, d) = (vector(first)?, vector(first + 1)?);
        meter.measure_fresh(|| Ok(plus(&scale(&c, factor()?)?, &d)?))
    };
    match problem.task.work {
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
            let x = meter.input::<T, 2>(0)?;
            meter.measure_fresh(|| {
                let e = exponentials(&minus_column(&x, &row_largest(&x)?)?)?;
                Ok(over_column(&e, &row_total(&e)?)?)
            })
        }
        Work::LayerNorm => {
            let (x, gain, bias) = (meter.input::<T, 2>(0)?, meter.input::<T, 1>(1)?, meter.input::<T, 1>(2)?);
            meter.measure_fresh(|| {
                let deviation = root(&shift(&row_variance(&x)?, T::of(EPSILON))?)?;
                let standard = over_column(&minus_column(&x, &row_mean(&x)?)?, &deviation)?;
                Ok(plus_row(&times_row(&standard, &gain)?, &bias)?)
            })
        }
        Work::RmsNorm => {
            let (x, gain) = (meter.input::<T, 2>(0)?, meter.input::<T, 1>(1)?);
            meter.measure_fresh(|| {
                let size = root(&shift(&row_mean(&squares(&x)?)?, T::of(EPSILON))?)?;
                Ok(times_row(&over_column(&x, &size)?, &gain)?)
            })
        }
        Work::MatrixVector => {
            let (m, x) = (matrix(0)?, vector(1)?);
            meter.measure_fresh(|| Ok(matrix_vector(&m, &x)?))
        }
        Work::VectorMatrix => {
            let (x, m) = (vector(0)?, matrix(1)?);
            meter.measure_fresh(|| Ok(vector_matrix(&x, &m)?))
        }
        Work::Cumsum => {
            let x = vector(0)?;
            meter.measure_fresh(|| Ok(running_total(&x)?))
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
            let (b, (values, columns, offsets)) = (meter.input::<T, 1>(0)?, problem.matrix.on::<T>(meter.device)?);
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
