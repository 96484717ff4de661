//! Fusion by hand, with ndarray's `Zip`: on rayon's threads or on one, whichever is faster.

use crate::meter::{Answer, Meter, Outcome, fastest};
use crate::operators::{largest, normal};
use crate::problem::{BETA1, BETA2, CONVERGED, Csr, DRIFT, EPSILON, INTEREST, LEARNING_RATE, VOLATILITY};
use crate::real::{Precision, Real};
use crate::tasks::Work;
use gpu_fuse::bf16;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut1, Axis, Ix1, Ix2, NdFloat, Zip, s};
use rayon::prelude::*;
use std::iter::Sum;
use std::ops::{Add, Range};

const CHUNK: usize = 1 << 14;

macro_rules! each {
    ($threads:expr, $first:expr $(, $rest:expr)*; $body:expr) => {
        match Zip::from($first)$(.and($rest))* {
            zip if $threads => zip.par_for_each($body),
            zip => zip.for_each($body),
        }
    };
}

/// Reduces by chunks, since ndarray vectorises `sum` and `dot` but not `Zip::fold`.
fn reduce<T: NdFloat>(threads: bool, len: usize, part: impl Fn(Range<usize>) -> T + Sync, combine: fn(T, T) -> T) -> T {
    let (chunks, part) = (0..len.div_ceil(CHUNK), |k: usize| part(k * CHUNK..len.min((k + 1) * CHUNK)));
    let whole =
        if threads { chunks.into_par_iter().map(part).reduce_with(combine) } else { chunks.map(part).reduce(combine) };
    whole.unwrap_or(T::zero())
}

fn dot<T: NdFloat>(threads: bool, a: &Array1<T>, b: &Array1<T>) -> T {
    reduce(threads, a.len(), |part| a.slice(s![part.clone()]).dot(&b.slice(s![part])), T::add)
}

fn sum(threads: bool, a: &Array1<f32>) -> f32 {
    reduce(threads, a.len(), |part| a.slice(s![part]).sum(), f32::add)
}

fn cg<T: Real + NdFloat + Sum>(
    threads: bool,
    matrix: &Csr<T>,
    b: &Array1<T>,
    x: &mut Array1<T>,
    work: &mut [Array1<T>; 3],
    steps: usize,
) {
    let [r, p, q] = work;
    each!(threads, &mut *x, &mut *r, &mut *p, b; |x, r, p, &b| (*x, *r, *p) = (T::zero(), b, b));
    let mut residual = dot(threads, b, b);
    for _ in 0..steps {
        let direction = p.as_slice().unwrap_or_default();
        each!(threads, ndarray::indices(b.len()), &mut *q; |row, q| *q = matrix.row_times(row, direction));
        let alpha = residual / dot(threads, p, q);
        each!(threads, &mut *r, &*q; |r, &q| *r -= alpha * q);
        let next = dot(threads, r, r);
        let beta = next / residual;
        each!(threads, &mut *x, &mut *p, &*r; |x, p, &r| (*x, *p) = (*x + alpha * *p, r + beta * *p));
        if next < T::of(CONVERGED) {
            break;
        }
        residual = next;
    }
}

/// Returns the largest change.
fn relax(threads: bool, u: &Array2<f32>, next: &mut Array2<f32>) -> f32 {
    let mut inside = next.slice_mut(s![1..-1, 1..-1]);
    let rows = Zip::indexed(inside.rows_mut());
    // The bits of magnitudes are in their order, and an integer maximum vectorises.
    let row = |change: u32, i: usize, next: ArrayViewMut1<f32>| {
        let vertical = Zip::from(next).and(u.slice(s![i, 1..-1])).and(u.slice(s![i + 2, 1..-1]));
        let around = vertical.and(u.slice(s![i + 1, ..-2])).and(u.slice(s![i + 1, 2..]));
        around.and(u.slice(s![i + 1, 1..-1])).fold(change, |change, next, up, down, left, right, here| {
            *next = 0.25 * (up + down + left + right);
            change.max((*next - here).abs().to_bits())
        })
    };
    f32::from_bits(if threads { rows.par_fold(|| 0, row, u32::max) } else { rows.fold(0, row) })
}

fn measure<A: Answer>(meter: &Meter, output: A, mut call: impl FnMut(&mut A)) -> Outcome {
    meter.measure(output, |output| {
        call(output);
        Ok(())
    })
}

fn measure_cg<T: Real + NdFloat + Sum>(threads: bool, meter: &Meter) -> Outcome {
    let (problem, blank) = (meter.problem, || Array1::from_elem(meter.problem.len(), T::nan()));
    let (matrix, b, mut work) = (problem.matrix.converted(), problem.inputs[0].ndarray()?, [blank(), blank(), blank()]);
    measure(meter, blank(), |x| cg(threads, &matrix, &b, x, &mut work, problem.steps))
}

/// `row` writes a row of the result from a row of the input. One of `bf16` is widened first, and stays in cache.
fn measure_rows(threads: bool, meter: &Meter, row: impl Fn(ArrayViewMut1<f32>, ArrayView1<f32>) + Sync) -> Outcome {
    let input = &meter.problem.inputs[0];
    if meter.problem.task.precision == Precision::Bf16 {
        let x = input.ndarray::<bf16, Ix2>()?;
        return measure(meter, x.mapv(|_| bf16::NAN), |y| {
            each!(threads, y.rows_mut(), x.rows(); |mut y, x| {
                let mut wide = Array1::zeros(x.len());
                row(wide.view_mut(), x.mapv(bf16::to_f32).view());
                y.zip_mut_with(&wide, |y, &wide| *y = bf16::from_f32(wide));
            })
        });
    }
    let x = input.ndarray::<f32, Ix2>()?;
    measure(meter, &x * f32::NAN, |y| each!(threads, y.rows_mut(), x.rows(); &row))
}

/// Adds up multiples of the rows, so that the matrix is read in order.
fn vector_matrix(threads: bool, x: &Array1<f32>, m: &Array2<f32>, y: &mut Array1<f32>) {
    let width = y.len().div_ceil(if threads { rayon::current_num_threads() } else { 1 });
    let band = |(mut y, m): (ArrayViewMut1<f32>, ArrayView2<f32>)| {
        y.fill(0.0);
        Zip::from(x).and(m.rows()).for_each(|&x, row| y.scaled_add(x, &row));
    };
    let bands = y.axis_chunks_iter_mut(Axis(0), width).zip(m.axis_chunks_iter(Axis(1), width));
    if threads { bands.par_bridge().for_each(band) } else { bands.for_each(band) }
}

/// On threads, each chunk starts from the sum of those before it.
fn cumsum(threads: bool, x: &Array1<f32>, y: &mut Array1<f32>) {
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

fn run_on(threads: bool, meter: &Meter) -> Outcome {
    let (problem, inputs) = (meter.problem, &meter.problem.inputs);
    let (vector, matrix) = (|k: usize| inputs[k].ndarray::<f32, Ix1>(), || inputs[0].ndarray::<f32, Ix2>());
    let blank = || Array1::from_elem(problem.len(), f32::NAN);
    let scale_and_add = |first: usize, factor: &dyn Fn() -> f32| {
        let (c, d) = (vector(first)?, vector(first + 1)?);
        measure(meter, blank(), |y| {
            let factor = factor();
            each!(threads, y, &c, &d; |y, c, d| *y = factor * c + d);
        })
    };
    match problem.task.work {
        Work::Dot => vector(1).and_then(|b| vector(0).and_then(|a| scale_and_add(2, &|| dot(threads, &a, &b)))),
        Work::Sum => vector(0).and_then(|a| scale_and_add(1, &|| sum(threads, &a))),
        Work::Trace => matrix().and_then(|m| scale_and_add(1, &|| m.diag().sum())),
        Work::Softmax => {
            let x = vector(0)?;
            measure(meter, blank(), |y| {
                let most = reduce(threads, x.len(), |part| largest(x.slice(s![part])), f32::max);
                each!(threads, &mut *y, &x; |y, x| *y = (x - most).exp());
                let factor = sum(threads, y).recip();
                each!(threads, y; |y| *y *= factor);
            })
        }
        Work::RowSoftmax => measure_rows(threads, meter, |mut y, x| {
            let most = largest(x);
            y.zip_mut_with(&x, |y, x| *y = (x - most).exp());
            y *= y.sum().recip();
        }),
        Work::LayerNorm => {
            let (gain, bias) = (vector(1)?, vector(2)?);
            measure_rows(threads, meter, |mut y, x| {
                let mean = x.sum() / x.len() as f32;
                y.zip_mut_with(&x, |y, x| *y = x - mean);
                let factor = (y.dot(&y) / x.len() as f32 + EPSILON).sqrt().recip();
                Zip::from(y).and(&gain).and(&bias).for_each(|y, gain, bias| *y = *y * factor * gain + bias);
            })
        }
        Work::RmsNorm => {
            let gain = vector(1)?;
            measure_rows(threads, meter, |y, x| {
                let factor = (x.dot(&x) / x.len() as f32 + EPSILON).sqrt().recip();
                Zip::from(y).and(x).and(&gain).for_each(|y, x, gain| *y = x * factor * gain);
            })
        }
        Work::MatrixVector => {
            let (m, x) = (matrix()?, vector(1)?);
            measure(meter, blank(), |y| each!(threads, y, m.rows(); |y, row| *y = row.dot(&x)))
        }
        Work::VectorMatrix => {
            let (x, m) = (vector(0)?, inputs[1].ndarray()?);
            measure(meter, blank(), |y| vector_matrix(threads, &x, &m, y))
        }
        Work::Cumsum => vector(0).and_then(|x| measure(meter, blank(), |y| cumsum(threads, &x, y))),
        Work::Adam => {
            let (g, mut m, mut v) = (vector(0)?, vector(1)?, vector(2)?);
            measure(meter, vector(3)?, |p| {
                each!(threads, p, &mut m, &mut v, &g; |p, m, v, g| {
                    *m = BETA1 * *m + (1.0 - BETA1) * g;
                    *v = BETA2 * *v + (1.0 - BETA2) * g * g;
                    *p -= LEARNING_RATE * *m / (v.sqrt() + EPSILON);
                })
            })
        }
        Work::BlackScholes => {
            let (spot, strike, years) = (vector(0)?, vector(1)?, vector(2)?);
            measure(meter, blank(), |price| {
                each!(threads, price, &spot, &strike, &years; |price, spot, strike, years| {
                    let spread = VOLATILITY * years.sqrt();
                    let d1 = ((spot / strike).ln() + DRIFT * years) / spread;
                    *price = spot * normal(d1) - strike * (-INTEREST * years).exp() * normal(d1 - spread);
                })
            })
        }
        Work::Cg if problem.task.precision == Precision::F64 => measure_cg::<f64>(threads, meter),
        Work::Cg => measure_cg::<f32>(threads, meter),
        Work::Heat => {
            let mut next = matrix()?;
            measure(meter, matrix()?, |u| {
                for _ in 0..problem.steps {
                    let change = relax(threads, u, &mut next);
                    std::mem::swap(u, &mut next);
                    if change < std::hint::black_box(CONVERGED) {
                        break;
                    }
                }
            })
        }
    }
}

pub fn run(meter: &Meter) -> Outcome {
    if meter.device.is_cuda() {
        return Ok(None);
    }
    fastest([("serial", false), ("rayon", true)], |threads| run_on(threads, meter))
}
