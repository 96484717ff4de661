//! Diffusion and waves on grids of one to three dimensions, with their boundaries.

use super::{STEPS, row, row_mut, rows_round};
use crate::common::Outcome;
use crate::problem::Problem;

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Array, Matrix, Vector};

    pub fn jacobi_1d(a: &mut Vector<f64>, b: &mut Vector<f64>, steps: usize) {
        for _ in 0..steps {
            b[1..-1] = 0.25 * (a[..-2] + a[2..]) + 0.5 * a[1..-1];
            a[1..-1] = 0.25 * (b[..-2] + b[2..]) + 0.5 * b[1..-1];
        }
    }

    pub fn five_points(u: &Matrix<f64>) -> Matrix<f64> {
        0.2 * (u[[1..-1, 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]] + u[[..-2, 1..-1]] + u[[2.., 1..-1]])
    }

    pub fn jacobi_2d(a: &mut Matrix<f64>, b: &mut Matrix<f64>, steps: usize) {
        for _ in 0..steps {
            b[[1..-1, 1..-1]] = five_points(a);
            a[[1..-1, 1..-1]] = five_points(b);
        }
    }

    pub fn insulated(u: &mut Matrix<f64>, steps: usize) {
        for _ in 0..steps {
            u[[1..-1, 1..-1]] = five_points(u);
            u[[.., -1]] = u[[.., -2]];
            u[[0, ..]] = u[[1, ..]];
            u[[.., 0]] = u[[.., 1]];
            u[[-1, ..]] = u[[-2, ..]];
        }
    }

    fn seven_points(u: &Array<f64, 3>) -> Array<f64, 3> {
        let x = u[[2.., 1..-1, 1..-1]] + u[[..-2, 1..-1, 1..-1]];
        let y = u[[1..-1, 2.., 1..-1]] + u[[1..-1, ..-2, 1..-1]];
        let z = u[[1..-1, 1..-1, 2..]] + u[[1..-1, 1..-1, ..-2]];
        0.125 * (x + y + z) + 0.25 * u[[1..-1, 1..-1, 1..-1]]
    }

    pub fn heat_3d(a: &mut Array<f64, 3>, b: &mut Array<f64, 3>, steps: usize) {
        for _ in 0..steps {
            b[[1..-1, 1..-1, 1..-1]] = seven_points(a);
            a[[1..-1, 1..-1, 1..-1]] = seven_points(b);
        }
    }

    pub fn wave(before: &mut Vector<f64>, now: &mut Vector<f64>, steps: usize) {
        for _ in 0..steps {
            let mut next = 2.0 * now - before + 0.25 * (now.roll_axis(0, 1) + now.roll_axis(0, -1) - 2.0 * now);
            next[0] = 0.0;
            next[-1] = 0.0;
            *before = now;
            *now = next;
        }
    }

    fn periodic_laplacian(u: &Matrix<f64>) -> Matrix<f64> {
        u.roll_axis(0, 1) + u.roll_axis(0, -1) + u.roll_axis(1, 1) + u.roll_axis(1, -1) - 4.0 * u
    }

    pub fn brusselator(u: &mut Matrix<f64>, v: &mut Matrix<f64>, steps: usize) {
        for _ in 0..steps {
            let reaction = u * u * v;
            let du = 0.1 * periodic_laplacian(u) + 0.01 * (1.0 + reaction - 4.0 * u);
            let dv = 0.2 * periodic_laplacian(v) + 0.01 * (3.0 * u - reaction);
            *u += du;
            *v += dv;
        }
    }
}

pub fn jacobi_1d(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let step = |from: &[f64], to: &mut [f64]| {
        to[1..].iter_mut().zip(from.windows(3)).for_each(|(to, u)| *to = 0.25 * (u[0] + u[2]) + 0.5 * u[1]);
    };
    let mut state = problem.state([(n, 0.0..1.0), (n, 0.0..1.0)])?;
    state.plain(|[a, b]| (0..STEPS).for_each(|_| _ = (step(a, b), step(b, a))));
    state.fused(|[a, b]| fused::jacobi_1d(a, b, STEPS));
    Ok(())
}

/// One step, on the interior of a square of side `n`.
pub fn five_points(from: &[f64], to: &mut [f64], n: usize) {
    for i in 1..n - 1 {
        let ([up, own, down], to) = (rows_round(from, n, i), row_mut(to, n, i));
        for j in 1..n - 1 {
            to[j] = 0.2 * (own[j] + own[j - 1] + own[j + 1] + up[j] + down[j]);
        }
    }
}

pub fn jacobi_2d(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, 0.0..1.0), (n * n, 0.0..1.0)])?;
    state.plain(|[a, b]| (0..STEPS).for_each(|_| _ = (five_points(a, b, n), five_points(b, a, n))));
    state.fused(|[a, b]| fused::jacobi_2d(&mut a.reshape_mut([n, n])?, &mut b.reshape_mut([n, n])?, STEPS));
    Ok(())
}

pub fn plain_insulated(u: &mut [f64], n: usize) {
    let mut spare = u.to_vec();
    let (mut old, mut new) = (u, &mut spare[..]);
    for _ in 0..STEPS {
        five_points(old, new, n);
        for row in new.chunks_exact_mut(n) {
            (row[0], row[n - 1]) = (row[1], row[n - 2]);
        }
        new.copy_within(n..2 * n, 0);
        new.copy_within((n - 2) * n..(n - 1) * n, (n - 1) * n);
        (old, new) = (new, old);
    }
}

pub fn insulated(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, 0.0..1.0)])?;
    state.plain(|[u]| plain_insulated(u, n)).fused(|[u]| fused::insulated(&mut u.reshape_mut([n, n])?, STEPS));
    Ok(())
}

pub fn heat_3d(problem: &mut Problem) -> Outcome {
    let n = (problem.size as f64).cbrt().round() as usize;
    let step = |from: &[f64], to: &mut [f64]| {
        for line in (1..n - 1).flat_map(|i| (1..n - 1).map(move |j| i * n + j)) {
            let ([south, own, north], to) = (rows_round(from, n, line), row_mut(to, n, line));
            let (west, east) = (row(from, n, line - n), row(from, n, line + n));
            for k in 1..n - 1 {
                let around = (east[k] + west[k]) + (north[k] + south[k]) + (own[k + 1] + own[k - 1]);
                to[k] = 0.125 * around + 0.25 * own[k];
            }
        }
    };
    let mut state = problem.state([(n * n * n, 0.0..1.0), (n * n * n, 0.0..1.0)])?;
    state.plain(|[a, b]| (0..STEPS).for_each(|_| _ = (step(a, b), step(b, a))));
    state.fused(|[a, b]| fused::heat_3d(&mut a.reshape_mut([n; 3])?, &mut b.reshape_mut([n; 3])?, STEPS));
    Ok(())
}

pub fn wave(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let mut state = problem.state([(n, -1.0..1.0), (n, -1.0..1.0)])?;
    state.plain(|[mut before, mut now]| {
        for _ in 0..STEPS {
            for (next, u) in before[1..].iter_mut().zip(now.windows(3)) {
                *next = 2.0 * u[1] - *next + 0.25 * (u[0] + u[2] - 2.0 * u[1]);
            }
            (before[0], before[n - 1]) = (0.0, 0.0);
            (before, now) = (now, before);
        }
    });
    state.fused(|[before, now]| fused::wave(before, now, STEPS));
    Ok(())
}

pub fn brusselator(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, 0.5..1.5), (n * n, 2.5..3.5)])?;
    state.plain(|[mut u, mut v]| {
        let mut spares = [u.to_vec(), v.to_vec()];
        let [mut new_u, mut new_v] = spares.each_mut().map(|spare| &mut spare[..]);
        for _ in 0..STEPS {
            for i in 0..n {
                let [us, vs] = [&*u, &*v].map(|x| [(i + n - 1) % n, i, (i + 1) % n].map(|i| row(x, n, i)));
                let (new_u, new_v) = (row_mut(new_u, n, i), row_mut(new_v, n, i));
                let mut point = |left: usize, j: usize, right: usize| {
                    let laplacian =
                        |[up, own, down]: [&[f64]; 3]| up[j] + down[j] + own[left] + own[right] - 4.0 * own[j];
                    let (u, v) = (us[1][j], vs[1][j]);
                    new_u[j] = u + (0.1 * laplacian(us) + 0.01 * (1.0 + u * u * v - 4.0 * u));
                    new_v[j] = v + (0.2 * laplacian(vs) + 0.01 * (3.0 * u - u * u * v));
                };
                point(n - 1, 0, 1);
                (1..n - 1).for_each(|j| point(j - 1, j, j + 1));
                point(n - 2, n - 1, 0);
            }
            (u, new_u, v, new_v) = (new_u, u, new_v, v);
        }
    });
    state.fused(|[u, v]| fused::brusselator(&mut u.reshape_mut([n, n])?, &mut v.reshape_mut([n, n])?, STEPS));
    Ok(())
}
