//! ndarray's operators, on owned values where that spares an allocation.

use crate::meter::{Meter, Outcome};
use crate::problem::{BETA1, BETA2, CONVERGED, Csr, DRIFT, EPSILON, INTEREST, LEARNING_RATE, VOLATILITY};
use crate::real::{Precision, Real};
use crate::tasks::Work;
use gpu_fuse::bf16;
use ndarray::{Array1, Array2, ArrayView1, Axis, Ix1, Ix2, NdFloat, s};
use std::iter::Sum;

pub fn normal(x: f32) -> f32 {
    0.5 + 0.5 * libm::erff(x * std::f32::consts::FRAC_1_SQRT_2)
}

pub fn largest(x: ArrayView1<f32>) -> f32 {
    x.fold(f32::NEG_INFINITY, |most, &x| most.max(x))
}

fn cg<T: Real + NdFloat + Sum>(matrix: &Csr<T>, b: &Array1<T>, steps: usize) -> Option<Array1<T>> {
    let (mut x, mut r, mut p, mut residual) = (Array1::zeros(b.len()), b.clone(), b.clone(), b.dot(b));
    for _ in 0..steps {
        let direction = p.as_slice()?;
        let q = Array1::from_shape_fn(b.len(), |row| matrix.row_times(row, direction));
        let alpha = residual / p.dot(&q);
        x.scaled_add(alpha, &p);
        r.scaled_add(-alpha, &q);
        let next = r.dot(&r);
        if next < T::of(CONVERGED) {
            break;
        }
        (p, residual) = (p * (next / residual) + &r, next);
    }
    Some(x)
}

fn heat(u: &mut Array2<f32>, steps: usize) {
    for _ in 0..steps {
        let vertical = &u.slice(s![..-2, 1..-1]) + &u.slice(s![2.., 1..-1]);
        let next = (vertical + u.slice(s![1..-1, ..-2]) + u.slice(s![1..-1, 2..])) * 0.25;
        let mut inside = u.slice_mut(s![1..-1, 1..-1]);
        let change = (&next - &inside).fold(0f32, |most, x| most.max(x.abs()));
        inside.assign(&next);
        if change < std::hint::black_box(CONVERGED) {
            break;
        }
    }
}

fn measure_cg<T: Real + NdFloat + Sum>(meter: &Meter) -> Outcome {
    let (matrix, b) = (meter.problem.matrix.converted::<T>(), meter.problem.inputs[0].ndarray()?);
    meter.measure_fresh(|| Ok(cg(&matrix, &b, meter.problem.steps).ok_or("a vector is not dense")?))
}

/// ndarray has no accurate sum of `bf16`, so such rows are widened first and the result is rounded.
fn measure_rows(meter: &Meter, formula: impl Fn(&Array2<f32>) -> Array2<f32>) -> Outcome {
    let input = &meter.problem.inputs[0];
    if meter.problem.task.precision == Precision::Bf16 {
        let x = input.ndarray::<bf16, Ix2>()?;
        return meter.measure_fresh(|| Ok(formula(&x.mapv(bf16::to_f32)).mapv(bf16::from_f32)));
    }
    let x = input.ndarray()?;
    meter.measure_fresh(|| Ok(formula(&x)))
}

pub fn run(meter: &Meter) -> Outcome {
    if meter.device.is_cuda() {
        return Ok(None);
    }
    let problem = meter.problem;
    let (vector, matrix) =
        (|k: usize| problem.inputs[k].ndarray::<f32, Ix1>(), || problem.inputs[0].ndarray::<f32, Ix2>());
    let column = |x: Array1<f32>| x.insert_axis(Axis(1));
    let scale_and_add = |first: usize, factor: &dyn Fn() -> f32| {
        let (c, d) = (vector(first)?, vector(first + 1)?);
        meter.measure_fresh(|| Ok(factor() * &c + &d))
    };
    match problem.task.work {
        Work::Dot => vector(0).and_then(|a| vector(1).and_then(|b| scale_and_add(2, &|| a.dot(&b)))),
        Work::Sum => vector(0).and_then(|a| scale_and_add(1, &|| a.sum())),
        Work::Trace => matrix().and_then(|m| scale_and_add(1, &|| m.diag().sum())),
        Work::Softmax => {
            let x = vector(0)?;
            meter.measure_fresh(|| {
                let e = (&x - largest(x.view())).mapv_into(f32::exp);
                let total = e.sum();
                Ok(e / total)
            })
        }
        Work::RowSoftmax => measure_rows(meter, |x| {
            let e = (x - &column(x.map_axis(Axis(1), largest))).mapv_into(f32::exp);
            let totals = column(e.sum_axis(Axis(1)));
            e / totals
        }),
        Work::LayerNorm => {
            let (gain, bias, width) = (vector(1)?, vector(2)?, problem.shape[1] as f32);
            measure_rows(meter, |x| {
                let centred = x - &column(x.sum_axis(Axis(1)) / width);
                let deviation = centred.map_axis(Axis(1), |row| (row.dot(&row) / width + EPSILON).sqrt());
                centred / column(deviation) * &gain + &bias
            })
        }
        Work::RmsNorm => {
            let (gain, width) = (vector(1)?, problem.shape[1] as f32);
            measure_rows(meter, |x| {
                x / &column(x.map_axis(Axis(1), |row| (row.dot(&row) / width + EPSILON).sqrt())) * &gain
            })
        }
        Work::MatrixVector => {
            let (m, x) = (matrix()?, vector(1)?);
            meter.measure_fresh(|| Ok(m.dot(&x)))
        }
        Work::VectorMatrix => {
            let (x, m) = (vector(0)?, problem.inputs[1].ndarray::<f32, Ix2>()?);
            meter.measure_fresh(|| Ok(x.dot(&m)))
        }
        Work::Cumsum => {
            let x = vector(0)?;
            meter.measure_fresh(|| {
                let mut sums = x.clone();
                sums.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
                Ok(sums)
            })
        }
        Work::Adam => {
            let (g, mut m, mut v) = (vector(0)?, vector(1)?, vector(2)?);
            meter.measure(vector(3)?, |p| {
                m *= BETA1;
                m.scaled_add(1.0 - BETA1, &g);
                v *= BETA2;
                v.scaled_add(1.0 - BETA2, &(&g * &g));
                p.scaled_add(-LEARNING_RATE, &(&m / (v.sqrt() + EPSILON)));
                Ok(())
            })
        }
        Work::BlackScholes => {
            let (spot, strike, years) = (vector(0)?, vector(1)?, vector(2)?);
            meter.measure_fresh(|| {
                let spread = years.sqrt() * VOLATILITY;
                let d1 = ((&spot / &strike).mapv_into(f32::ln) + DRIFT * &years) / &spread;
                let paid = (-INTEREST * &years).mapv_into(f32::exp) * &strike * (&d1 - spread).mapv_into(normal);
                Ok(d1.mapv_into(normal) * &spot - paid)
            })
        }
        Work::Cg if problem.task.precision == Precision::F64 => measure_cg::<f64>(meter),
        Work::Cg => measure_cg::<f32>(meter),
        Work::Heat => meter.measure(matrix()?, |u| {
            heat(u, problem.steps);
            Ok(())
        }),
    }
}
