//! Dense linear algebra: chains of products with a vector, orthogonalisation, and covariance.

use super::{STEPS, dot, row, row_mut};
use crate::common::Outcome;
use crate::problem::Problem;

#[gpu_fuse::fuse]
mod fused {
    use gpu_fuse::{Matrix, Vector};

    pub fn normal_product(a: &Matrix<f64>, x: &Vector<f64>, y: &mut Vector<f64>) {
        *y = dot(dot(a, x), a);
    }

    /// A rank-two update of `a`, applied to `y` from both sides.
    pub fn updated_products(a: &Matrix<f64>, u: &Matrix<f64>, y: &Vector<f64>, w: &mut Vector<f64>) {
        let updated = a + outer(u[0], u[1]) + outer(u[2], u[3]);
        *w = 1.5 * dot(updated, 1.2 * dot(y, updated) + u[4]);
    }

    pub fn power_iteration(a: &Matrix<f64>, x: &mut Vector<f64>, steps: usize) {
        for _ in 0..steps {
            let y = dot(a, x);
            *x = y / norm(y);
        }
    }

    /// Makes the rows of `a` orthonormal.
    pub fn gram_schmidt(a: &Matrix<f64>, q: &mut Matrix<f64>) {
        for k in 0..q.shape()[0] {
            let mut v = a[k];
            for j in 0..k {
                v -= dot(q[j], v) * q[j];
            }
            q[k] = v / norm(v);
        }
    }

    pub fn covariance(x: &Matrix<f64>, c: &mut Matrix<f64>) {
        let centred = x - x.mean_axis(0);
        *c = dot(centred.t(), centred) / x.shape()[0] as f64;
    }
}

/// Adds `factor * x` to `y`.
pub fn add_multiple<T: num_traits::Float>(y: &mut [T], factor: T, x: &[T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y = *y + factor * x);
}

pub fn normal_product(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, -1.0..1.0), (n, -1.0..1.0), (n, 0.0..1.0)])?;
    state.plain(|[a, x, y]| {
        y.fill(0.0);
        a.chunks_exact(n).for_each(|row| add_multiple(y, dot(row, x), row));
    });
    state.fused(|[a, x, y]| fused::normal_product(&a.reshape([n, n])?, x, y));
    Ok(())
}

pub fn updated_products(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([n * n, 5 * n, n, n].map(|len| (len, -1.0..1.0)))?;
    state.plain(|[a, u, y, w]| {
        let u: [_; 5] = std::array::from_fn(|k| row(u, n, k));
        let updated = |i: usize| {
            row(a, n, i).iter().zip(u[1].iter().zip(u[3])).map(move |(a, (p, q))| a + u[0][i] * p + u[2][i] * q)
        };
        let mut x = vec![0.0; n];
        (0..n).for_each(|i| x.iter_mut().zip(updated(i)).for_each(|(x, a)| *x += y[i] * a));
        x.iter_mut().zip(u[4]).for_each(|(x, z)| *x = 1.2 * *x + z);
        (0..n).for_each(|i| w[i] = 1.5 * updated(i).zip(&x).map(|(a, x)| a * x).sum::<f64>());
    });
    state.fused(|[a, u, y, w]| fused::updated_products(&a.reshape([n, n])?, &u.reshape([5, n])?, y, w));
    Ok(())
}

pub fn power_iteration(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, 0.0..1.0), (n, 0.0..1.0)])?;
    state.plain(|[a, x]| {
        for _ in 0..STEPS {
            let y: Vec<_> = a.chunks_exact(n).map(|row| dot(row, x)).collect();
            let norm = dot(&y, &y).sqrt();
            x.iter_mut().zip(y).for_each(|(x, y)| *x = y / norm);
        }
    });
    state.fused(|[a, x]| fused::power_iteration(&a.reshape([n, n])?, x, STEPS));
    Ok(())
}

pub fn gram_schmidt(problem: &mut Problem) -> Outcome {
    let (m, n) = (problem.side() / 2, problem.side() * 2);
    let mut state = problem.state([(m * n, -1.0..1.0), (m * n, 0.0..1.0)])?;
    state.plain(|[a, q]| {
        for k in 0..m {
            let mut v = row(a, n, k).to_vec();
            for done in q.chunks_exact(n).take(k) {
                let along = dot(done, &v);
                add_multiple(&mut v, -along, done);
            }
            let norm = dot(&v, &v).sqrt();
            row_mut(q, n, k).iter_mut().zip(v).for_each(|(q, v)| *q = v / norm);
        }
    });
    state.fused(|[a, q]| fused::gram_schmidt(&a.reshape([m, n])?, &mut q.reshape_mut([m, n])?));
    Ok(())
}

pub fn covariance(problem: &mut Problem) -> Outcome {
    let (samples, n) = (problem.side() * 2, problem.side() / 2);
    let mut state = problem.state([(samples * n, 0.0..1.0), (n * n, 0.0..1.0)])?;
    state.plain(|[x, c]| {
        let (mut mean, share) = (vec![0.0; n], 1.0 / samples as f64);
        x.chunks_exact(n).for_each(|sample| add_multiple(&mut mean, share, sample));
        c.fill(0.0);
        for sample in x.chunks_exact(n) {
            let centred: Vec<_> = sample.iter().zip(&mean).map(|(x, mean)| x - mean).collect();
            c.chunks_exact_mut(n).zip(&centred).for_each(|(c, &own)| add_multiple(c, share * own, &centred));
        }
    });
    state.fused(|[x, c]| fused::covariance(&x.reshape([samples, n])?, &mut c.reshape_mut([n, n])?));
    Ok(())
}
