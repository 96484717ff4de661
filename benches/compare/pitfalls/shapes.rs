//! Short axes, and reductions over several.

use crate::common::Outcome;
use crate::kernels::particles::{self, plain_product};
use crate::kernels::{STEPS, dot};
use crate::problem::{PLAIN, Problem, UNFUSED};
use gpu_fuse::Vector;
use ndarray::NdFloat;
use std::hint::black_box;

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Array, Matrix, Vector};

    pub fn winners(x: &Matrix<f64>, which: &mut Vector<f64>) {
        *which = x.argmax_axis(0) as f64;
    }

    pub fn channel_sums(x: &Array<f32, 4>, sums: &mut Vector<f32>) {
        *sums = x.sum_axis(3).sum_axis(2).sum_axis(0);
    }

    pub fn plane_sums(x: &Array<f32, 3>) -> Matrix<f32> {
        x.sum_axis(2)
    }

    pub fn column_sums(x: &Matrix<f32>, sums: &mut Vector<f32>) {
        *sums = x.sum_axis(0);
    }

    pub fn centred(x: &Matrix<f64>, out: &mut Matrix<f64>) {
        *out = x - x.mean_keepdim(1);
    }

    pub fn along_rows(x: &Matrix<f64>, h: &mut Matrix<f64>) {
        for t in 1..h.shape()[1] {
            h[[.., t]] = 0.9 * h[[.., t - 1]] + x[[.., t]];
        }
    }

    pub fn diffuse_rows(u: &mut Matrix<f32>, steps: usize) {
        for _ in 0..steps {
            u[[.., 1..-1]] += 0.1 * (u[[.., 2..]] - 2.0 * u[[.., 1..-1]] + u[[.., ..-2]]);
        }
    }

    pub fn eigenvectors(m: &Array<f64, 3>, v: &mut Matrix<f64>, steps: usize) {
        for _ in 0..steps {
            let w = (m * v.insert_axis(1)).sum_axis(2);
            *v = w / w.norm_keepdim(1);
        }
    }

    pub fn declared_eigenvectors(m: &Array<f64, 3>, v: &mut Matrix<f64>, steps: usize) {
        let [_, 3, 3] = m.shape();
        eigenvectors(m, v, steps);
    }
}

pub fn narrow_product(problem: &mut Problem) -> Outcome {
    let shape @ [rows, n] = [problem.size.div_ceil(4), 4];
    let mut state = problem.state::<f32, 3>([rows * n, n * n, rows * n].map(|len| (len, -1.0..1.0)))?;
    state.expect(|arrays| plain_product(arrays, n)).on_host(PLAIN, |arrays| plain_product(arrays, black_box(n)));
    state.fused(|[a, b, c]| {
        particles::fused::product(&a.reshape(shape)?, &b.reshape([n, n])?, &mut c.reshape_mut(shape)?)
    });
    Ok(())
}

pub fn sums_of_five_columns(problem: &mut Problem) -> Outcome {
    let shape @ [rows, n] = [problem.size.div_ceil(5), 5];
    let mut state = problem.state::<f32, 2>([(rows * n, 0.0..1.0), (n, 0.0..1.0)])?;
    state.expect(column_sums).on_host(PLAIN, column_sums);
    state.fused(|[x, sums]| fused::column_sums(&x.reshape(shape)?, sums));
    Ok(())
}

fn column_sums<T: NdFloat>([x, sums]: [&mut [T]; 2]) {
    sums.fill(T::zero());
    x.chunks_exact(sums.len()).for_each(|row| sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += x));
}

pub fn argmax_of_two(problem: &mut Problem) -> Outcome {
    let n = problem.size / 2;
    let mut state = problem.state([(2 * n, 0.0..1.0), (n, 0.0..1.0)])?;
    state.plain(|[x, which]| {
        let rows = black_box(2);
        for (j, which) in which.iter_mut().enumerate() {
            *which = (1..rows).fold(0, |best, i| if x[i * n + j] > x[best * n + j] { i } else { best }) as f64;
        }
    });
    state.fused(|[x, which]| fused::winners(&x.reshape([2, n])?, which));
    Ok(())
}

pub fn centred_rows(problem: &mut Problem, width: usize) -> Outcome {
    let shape @ [rows, n] = [problem.size.div_ceil(width), width];
    let mut state = problem.state([(rows * n, 0.0..1.0), (rows * n, 0.0..1.0)])?;
    state.plain(|[x, out]| {
        for (x, out) in x.chunks_exact(black_box(n)).zip(out.chunks_exact_mut(n)) {
            let mean = x.iter().sum::<f64>() / n as f64;
            out.iter_mut().zip(x).for_each(|(out, x)| *out = x - mean);
        }
    });
    state.fused(|[x, out]| fused::centred(&x.reshape(shape)?, &mut out.reshape_mut(shape)?));
    Ok(())
}

/// A recurrence in each row. Rows whose length is a power of two put a column's elements in few sets of the cache.
pub fn smoothing_along_rows(problem: &mut Problem) -> Outcome {
    let shape @ [n, _] = [problem.side(); 2];
    let mut state = problem.state([(n * n, -1.0..1.0), (n * n, -1.0..1.0)])?;
    state.plain(|[x, h]| {
        for (x, h) in x.chunks_exact(n).zip(h.chunks_exact_mut(n)) {
            (1..n).for_each(|t| h[t] = 0.9 * h[t - 1] + x[t]);
        }
    });
    state.fused(|[x, h]| fused::along_rows(&x.reshape(shape)?, &mut h.reshape_mut(shape)?));
    Ok(())
}

/// A stencil in a loop, in each of many short rows.
pub fn diffusing_rows(problem: &mut Problem) -> Outcome {
    let shape @ [rows, n] = [problem.size.div_ceil(20), 20];
    let mut state = problem.state::<f32, 1>([(rows * n, 0.0..1.0)])?;
    state.expect(|[u]| diffuse_rows(u, n)).on_host(PLAIN, |[u]| diffuse_rows(u, black_box(n)));
    state.fused(|[u]| fused::diffuse_rows(&mut u.reshape_mut(shape)?, STEPS));
    Ok(())
}

fn diffuse_rows<T: NdFloat + From<f32>>(u: &mut [T], n: usize) {
    let (mut old, rate, two): (_, T, T) = (vec![T::zero(); n], 0.1.into(), 2.0.into());
    for u in u.chunks_exact_mut(n) {
        for _ in 0..STEPS {
            old.copy_from_slice(u);
            u[1..].iter_mut().zip(old.windows(3)).for_each(|(u, old)| *u += rate * (old[2] - two * old[1] + old[0]));
        }
    }
}

pub fn chained_sums(problem: &mut Problem) -> Outcome {
    let side = (problem.size as f64 * 2.0).powf(0.25).round() as usize;
    let (shape @ [batch, channels, ..], plane) = ([side / 2, side, side, side], side * side);
    let mut state = problem.state::<f32, 2>([(batch * channels * plane, 0.0..1.0), (channels, 0.0..1.0)])?;
    state.expect(|[x, sums]| {
        sums.fill(0.0);
        x.chunks_exact(plane).enumerate().for_each(|(k, plane)| sums[k % channels] += plane.iter().sum::<f64>());
    });
    state.fused(|[x, sums]| fused::channel_sums(&x.reshape(shape)?, sums));
    state.on_device(UNFUSED, |[x, sums]| {
        fused::column_sums(&fused::plane_sums(&x.reshape([batch, channels, plane])?)?, sums)
    });
    Ok(())
}

/// Power iteration on each of many matrices of 3 × 3.
pub fn eigenvectors(problem: &mut Problem, is_declared: bool) -> Outcome {
    let n = problem.size.div_ceil(9);
    let mut state = problem.state([(9 * n, 0.0..1.0), (3 * n, 0.1..1.0)])?;
    state.plain(|[m, v]| {
        let side = if is_declared { 3 } else { black_box(3) };
        let mut w = vec![0.0; side];
        for (m, v) in m.chunks_exact(side * side).zip(v.chunks_exact_mut(side)) {
            for _ in 0..STEPS {
                w.iter_mut().zip(m.chunks_exact(side)).for_each(|(w, row)| *w = dot(row, v));
                let norm = dot(&w, &w).sqrt();
                v.iter_mut().zip(&w).for_each(|(v, w)| *v = w / norm);
            }
        }
    });
    state.fused(|[m, v]: [&mut Vector<f64>; 2]| {
        let call = if is_declared { fused::declared_eigenvectors } else { fused::eigenvectors };
        call(&m.reshape([n, 3, 3])?, &mut v.reshape_mut([n, 3])?, STEPS)
    });
    Ok(())
}
