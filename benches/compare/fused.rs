//! Each problem as one fused function, written as a user would.

use crate::meter::{Meter, Outcome};
use crate::problem::{BETA1, BETA2, CONVERGED, DRIFT, EPSILON, INTEREST, LEARNING_RATE, VOLATILITY};
use crate::real::{Precision, Real};
use crate::tasks::Work;
use gpu_fuse::{Float, Matrix, Vector, bf16, fuse};
use std::f32::consts::FRAC_1_SQRT_2;

#[fuse]
fn by_dot(a: &Vector<f32>, b: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>, y: &mut Vector<f32>) {
    *y = dot(a, b) * c + d;
}

#[fuse]
fn by_sum(a: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>, y: &mut Vector<f32>) {
    *y = sum(a) * c + d;
}

#[fuse]
fn by_trace(m: &Matrix<f32>, c: &Vector<f32>, d: &Vector<f32>, y: &mut Vector<f32>) {
    *y = trace(m) * c + d;
}

#[fuse]
fn softmax(x: &Vector<f32>, y: &mut Vector<f32>) {
    let e = exp(x - max(x));
    *y = e / sum(e);
}

#[fuse]
fn row_softmax<T: Float>(x: &Matrix<T>, y: &mut Matrix<T>) {
    let e = exp(x - x.max_keepdim(1));
    *y = e / e.sum_keepdim(1);
}

#[fuse]
fn layer_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>, bias: &Vector<T>, y: &mut Matrix<T>) {
    *y = (x - x.mean_keepdim(1)) * rsqrt(x.var_keepdim(1) + EPSILON as T) * gain + bias;
}

#[fuse]
fn rms_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>, y: &mut Matrix<T>) {
    *y = x * rsqrt((x * x).mean_keepdim(1) + EPSILON as T) * gain;
}

#[fuse]
fn matrix_vector(m: &Matrix<f32>, x: &Vector<f32>, y: &mut Vector<f32>) {
    *y = dot(m, x);
}

#[fuse]
fn vector_matrix(x: &Vector<f32>, m: &Matrix<f32>, y: &mut Vector<f32>) {
    *y = dot(x, m);
}

#[fuse]
fn running_sum(x: &Vector<f32>, y: &mut Vector<f32>) {
    *y = cumsum(x);
}

#[fuse]
fn adam(g: &Vector<f32>, m: &mut Vector<f32>, v: &mut Vector<f32>, p: &mut Vector<f32>) {
    *m = BETA1 * m + (1.0 - BETA1) * g;
    *v = BETA2 * v + (1.0 - BETA2) * g * g;
    *p -= LEARNING_RATE * m / (sqrt(v) + EPSILON);
}

#[fuse]
fn black_scholes(spot: &Vector<f32>, strike: &Vector<f32>, years: &Vector<f32>, price: &mut Vector<f32>) {
    let normal = |x| 0.5 + 0.5 * erf(x * FRAC_1_SQRT_2);
    let spread = VOLATILITY * sqrt(years);
    let d1 = (ln(spot / strike) + DRIFT * years) / spread;
    *price = spot * normal(d1) - strike * exp(-INTEREST * years) * normal(d1 - spread);
}

#[fuse]
fn cg<T: Float>(
    values: &Vector<T>,
    columns: &Vector<i32>,
    offsets: &Vector<i32>,
    b: &Vector<T>,
    x: &mut Vector<T>,
    steps: usize,
) {
    *x = zeros_like(b);
    let mut r = b;
    let mut p = b;
    let mut residual = dot(r, r);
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

#[fuse]
fn heat(u: &mut Matrix<f32>, steps: usize) {
    for _ in 0..steps {
        let next = 0.25 * (u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]);
        let change = max(abs(next - u[[1..-1, 1..-1]]));
        u[[1..-1, 1..-1]] = next;
        if change < CONVERGED {
            break;
        }
    }
}

pub fn run(meter: &Meter) -> Outcome {
    match meter.problem.task.precision {
        Precision::Bf16 => run_in::<bf16>(meter),
        Precision::F32 => run_in::<f32>(meter),
        Precision::F64 => run_in::<f64>(meter),
    }
}

/// Only the generic functions take `T`. The other work is always in `f32`.
fn run_in<T: Real>(meter: &Meter) -> Outcome {
    let (vector, matrix, steps) = (|k| meter.input::<f32, 1>(k), |k| meter.input::<f32, 2>(k), meter.problem.steps);
    match meter.problem.task.work {
        Work::Dot => {
            let (a, b, c, d) = (vector(0)?, vector(1)?, vector(2)?, vector(3)?);
            meter.measure(meter.output()?, |y| Ok(by_dot(&a, &b, &c, &d, y)?))
        }
        Work::Sum => {
            let (a, c, d) = (vector(0)?, vector(1)?, vector(2)?);
            meter.measure(meter.output()?, |y| Ok(by_sum(&a, &c, &d, y)?))
        }
        Work::Trace => {
            let (m, c, d) = (matrix(0)?, vector(1)?, vector(2)?);
            meter.measure(meter.output()?, |y| Ok(by_trace(&m, &c, &d, y)?))
        }
        Work::Softmax => {
            let x = vector(0)?;
            meter.measure(meter.output()?, |y| Ok(softmax(&x, y)?))
        }
        Work::RowSoftmax => {
            let x = meter.input::<T, 2>(0)?;
            meter.measure(meter.output::<T, 2>()?, |y| Ok(row_softmax(&x, y)?))
        }
        Work::LayerNorm => {
            let (x, gain, bias) = (meter.input::<T, 2>(0)?, meter.input::<T, 1>(1)?, meter.input::<T, 1>(2)?);
            meter.measure(meter.output::<T, 2>()?, |y| Ok(layer_norm(&x, &gain, &bias, y)?))
        }
        Work::RmsNorm => {
            let (x, gain) = (meter.input::<T, 2>(0)?, meter.input::<T, 1>(1)?);
            meter.measure(meter.output::<T, 2>()?, |y| Ok(rms_norm(&x, &gain, y)?))
        }
        Work::MatrixVector => {
            let (m, x) = (matrix(0)?, vector(1)?);
            meter.measure(meter.output()?, |y| Ok(matrix_vector(&m, &x, y)?))
        }
        Work::VectorMatrix => {
            let (x, m) = (vector(0)?, matrix(1)?);
            meter.measure(meter.output()?, |y| Ok(vector_matrix(&x, &m, y)?))
        }
        Work::Cumsum => {
            let x = vector(0)?;
            meter.measure(meter.output()?, |y| Ok(running_sum(&x, y)?))
        }
        Work::Adam => {
            let (g, mut m, mut v) = (vector(0)?, vector(1)?, vector(2)?);
            meter.measure(vector(3)?, |p| Ok(adam(&g, &mut m, &mut v, p)?))
        }
        Work::BlackScholes => {
            let (spot, strike, years) = (vector(0)?, vector(1)?, vector(2)?);
            meter.measure(meter.output()?, |price| Ok(black_scholes(&spot, &strike, &years, price)?))
        }
        Work::Cg => {
            let ((values, columns, offsets), b) =
                (meter.problem.matrix.on::<T>(meter.device)?, meter.input::<T, 1>(0)?);
            meter.measure(meter.output::<T, 1>()?, |x| Ok(cg(&values, &columns, &offsets, &b, x, steps)?))
        }
        Work::Heat => meter.measure(matrix(0)?, |u| Ok(heat(u, steps)?)),
    }
}
