//! Work that goes in order: tridiagonal systems, dynamic programming, shortest paths and recurrences.

use super::{row, row_mut};
use crate::common::Outcome;
use crate::problem::Problem;

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Matrix, Vector};

    /// Solves the system in each row by Thomas's algorithm.
    pub fn tridiagonal(
        lower: &Matrix<f64>,
        middle: &Matrix<f64>,
        upper: &Matrix<f64>,
        right: &Matrix<f64>,
        x: &mut Matrix<f64>,
    ) {
        let [_, n] = x.shape();
        let mut ratio = zeros_like(x);
        ratio[[.., 0]] = upper[[.., 0]] / middle[[.., 0]];
        x[[.., 0]] = right[[.., 0]] / middle[[.., 0]];
        for j in 1..n {
            let pivot = middle[[.., j]] - lower[[.., j]] * ratio[[.., j - 1]];
            ratio[[.., j]] = upper[[.., j]] / pivot;
            x[[.., j]] = (right[[.., j]] - lower[[.., j]] * x[[.., j - 1]]) / pivot;
        }
        for j in (1..n).rev() {
            x[[.., j - 1]] -= ratio[[.., j - 1]] * x[[.., j]];
        }
    }

    pub fn gauss_seidel(u: &mut Matrix<f64>) {
        let [rows, columns] = u.shape();
        for i in 1..rows - 1 {
            for j in 1..columns - 1 {
                u[[i, j]] = 0.25 * (u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j + 1]] + u[[i, j - 1]]);
            }
        }
    }

    /// Dynamic time warping. The first row and column of `cost` are given.
    pub fn warping(a: &Vector<f64>, b: &Vector<f64>, cost: &mut Matrix<f64>) {
        let [rows, columns] = cost.shape();
        for i in 1..rows {
            for j in 1..columns {
                cost[[i, j]] = abs(a[i] - b[j]) + cost[[i - 1, j]].min(cost[[i - 1, j - 1]]).min(cost[[i, j - 1]]);
            }
        }
    }

    /// The cheapest seam from the top of an image to each pixel.
    pub fn seams(energy: &Matrix<f64>, cost: &mut Matrix<f64>) {
        cost[0] = energy[0];
        for i in 1..cost.shape()[0] {
            let above = cost[i - 1];
            cost[[i, 1..-1]] = energy[[i, 1..-1]] + above[..-2].min(above[1..-1]).min(above[2..]);
            cost[[i, 0]] = energy[[i, 0]] + above[0].min(above[1]);
            cost[[i, -1]] = energy[[i, -1]] + above[-2].min(above[-1]);
        }
    }

    pub fn viterbi(transition: &Matrix<f64>, emission: &Matrix<f64>, score: &mut Matrix<f64>) {
        score[0] = emission[0];
        for t in 1..score.shape()[0] {
            score[t] = (score[t - 1].insert_axis(1) + transition).max_axis(0) + emission[t];
        }
    }

    pub fn floyd_warshall(length: &Matrix<f64>, path: &mut Matrix<f64>) {
        *path = length;
        for k in 0..path.shape()[0] {
            *path = min(path, path[[.., k]].insert_axis(1) + path[[k, ..]]);
        }
    }

    pub fn smoothing(x: &Matrix<f64>, h: &mut Matrix<f64>) {
        for t in 1..h.shape()[0] {
            h[[t, ..]] = 0.9 * h[[t - 1, ..]] + x[[t, ..]];
        }
    }
}

pub fn tridiagonal(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([-1.0..0.0, 3.0..4.0, -1.0..0.0, -1.0..1.0, 0.0..1.0].map(|range| (n * n, range)))?;
    state.plain(|[lower, middle, upper, right, x]| {
        let mut ratio = vec![0.0; n];
        for (i, x) in x.chunks_exact_mut(n).enumerate() {
            let [lower, middle, upper, right] = [&*lower, middle, upper, right].map(|matrix| row(matrix, n, i));
            (ratio[0], x[0]) = (upper[0] / middle[0], right[0] / middle[0]);
            for j in 1..n {
                let pivot = middle[j] - lower[j] * ratio[j - 1];
                (ratio[j], x[j]) = (upper[j] / pivot, (right[j] - lower[j] * x[j - 1]) / pivot);
            }
            (1..n).rev().for_each(|j| x[j - 1] -= ratio[j - 1] * x[j]);
        }
    });
    state.fused(|[lower, middle, upper, right, x]| {
        let [lower, middle, upper, right] = [lower, middle, upper, right].map(|it| it.reshape([n, n]));
        fused::tridiagonal(&lower?, &middle?, &upper?, &right?, &mut x.reshape_mut([n, n])?)
    });
    Ok(())
}

pub fn gauss_seidel(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, 0.0..1.0)])?;
    state.plain(|[u]| {
        for k in (1..n - 1).flat_map(|i| i * n + 1..(i + 1) * n - 1) {
            u[k] = 0.25 * (u[k - n] + u[k + n] + u[k + 1] + u[k - 1]);
        }
    });
    state.fused(|[u]| fused::gauss_seidel(&mut u.reshape_mut([n, n])?));
    Ok(())
}

pub fn warping(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n, -1.0..1.0), (n, -1.0..1.0), (n * n, 0.0..9.0)])?;
    state.plain(|[a, b, cost]| {
        for i in 1..n {
            let (above, own) = cost[(i - 1) * n..][..2 * n].split_at_mut(n);
            (1..n).for_each(|j| own[j] = (a[i] - b[j]).abs() + above[j].min(above[j - 1]).min(own[j - 1]));
        }
    });
    state.fused(|[a, b, cost]| fused::warping(a, b, &mut cost.reshape_mut([n, n])?));
    Ok(())
}

pub fn seams(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, 0.0..1.0), (n * n, 0.0..1.0)])?;
    state.plain(|[energy, cost]| {
        cost[..n].copy_from_slice(&energy[..n]);
        for i in 1..n {
            let ((above, own), energy) = (cost[(i - 1) * n..][..2 * n].split_at_mut(n), row(energy, n, i));
            (1..n - 1).for_each(|j| own[j] = energy[j] + above[j - 1].min(above[j]).min(above[j + 1]));
            (own[0], own[n - 1]) = (energy[0] + above[0].min(above[1]), energy[n - 1] + above[n - 2].min(above[n - 1]));
        }
    });
    state.fused(|[energy, cost]| fused::seams(&energy.reshape([n, n])?, &mut cost.reshape_mut([n, n])?));
    Ok(())
}

pub fn viterbi(problem: &mut Problem) -> Outcome {
    let states = 48;
    let steps = problem.size.div_ceil(states);
    let mut state =
        problem.state([(states * states, -5.0..0.0), (steps * states, -5.0..0.0), (steps * states, 0.0..1.0)])?;
    state.plain(|[transition, emission, score]| {
        score[..states].copy_from_slice(&emission[..states]);
        for t in 1..steps {
            let (before, now) = score[(t - 1) * states..][..2 * states].split_at_mut(states);
            now.fill(f64::NEG_INFINITY);
            for (before, transition) in before.iter().zip(transition.chunks_exact(states)) {
                now.iter_mut().zip(transition).for_each(|(best, transition)| *best = best.max(before + transition));
            }
            now.iter_mut().zip(row(emission, states, t)).for_each(|(best, emission)| *best += emission);
        }
    });
    state.fused(|[transition, emission, score]| {
        let (transition, emission) = (transition.reshape([states, states])?, emission.reshape([steps, states])?);
        fused::viterbi(&transition, &emission, &mut score.reshape_mut([steps, states])?)
    });
    Ok(())
}

pub fn floyd_warshall(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, 1.0..100.0), (n * n, 0.0..1.0)])?;
    state.plain(|[length, path]| {
        path.copy_from_slice(length);
        for k in 0..n {
            let onward = row(path, n, k).to_vec();
            for i in 0..n {
                let (first, path) = (path[i * n + k], row_mut(path, n, i));
                path.iter_mut().zip(&onward).for_each(|(path, onward)| *path = path.min(first + onward));
            }
        }
    });
    state.fused(|[length, path]| fused::floyd_warshall(&length.reshape([n, n])?, &mut path.reshape_mut([n, n])?));
    Ok(())
}

/// An exponential moving average of `width` signals.
pub fn smoothing(problem: &mut Problem, width: usize) -> Outcome {
    let steps = problem.size.div_ceil(width);
    let mut state = problem.state([(steps * width, -1.0..1.0), (steps * width, -1.0..1.0)])?;
    state.plain(|[x, h]| {
        for t in 1..steps {
            let (before, now) = h[(t - 1) * width..][..2 * width].split_at_mut(width);
            now.iter_mut()
                .zip(before.iter().zip(row(x, width, t)))
                .for_each(|(now, (before, x))| *now = 0.9 * before + x);
        }
    });
    state.fused(|[x, h]| fused::smoothing(&x.reshape([steps, width])?, &mut h.reshape_mut([steps, width])?));
    Ok(())
}
