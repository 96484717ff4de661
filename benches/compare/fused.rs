//! Each problem as one fused function, written as a user would.

use crate::meter::{Meter, Outcome};
use crate::problem::{BETA1, BETA2, CONVERGED, DRIFT, EPSILON, INTEREST, LEARNING_RATE, VOLATILITY, Work};
use gpu_fuse::{Matrix, Vector, fuse};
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
fn row_softmax(x: &Matrix<f32>, y: &mut Matrix<f32>) {
    let e = exp(x - x.max_keepdim(1));
    *y = e / e.sum_keepdim(1);
}

#[fuse]
fn layer_norm(x: &Matrix<f32>, gain: &Vector<f32>, bias: &Vector<f32>, y: &mut Matrix<f32>) {
    *y = (x - x.mean_keepdim(1)) * rsqrt(x.var_keepdim(1) + EPSILON) * gain + bias;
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
fn cg(
    values: &Vector<f32>,
    columns: &Vector<i32>,
    offsets: &Vector<i32>,
    b: &Vector<f32>,
    x: &mut Vector<f32>,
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
        if next < CONVERGED {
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
    let (vector, matrix, steps) = (|k| meter.input::<1>(k), |k| meter.input::<2>(k), meter.problem.steps);
    match meter.problem.work {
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
            let x = matrix(0)?;
            meter.measure(meter.output()?, |y| Ok(row_softmax(&x, y)?))
        }
        Work::LayerNorm => {
            let (x, gain, bias) = (matrix(0)?, vector(1)?, vector(2)?);
            meter.measure(meter.output()?, |y| Ok(layer_norm(&x, &gain, &bias, y)?))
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
            let ((values, columns, offsets), b) = (meter.problem.matrix.on(meter.device)?, vector(0)?);
            meter.measure(meter.output()?, |x| Ok(cg(&values, &columns, &offsets, &b, x, steps)?))
        }
        Work::Heat => meter.measure(matrix(0)?, |u| Ok(heat(u, steps)?)),
    }
}
