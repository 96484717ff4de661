//! Two fluid solvers: flow in a cavity by projection, and lattice Boltzmann on a torus.

use super::{STEPS, row, row_mut, rows_round};
use crate::common::Outcome;
use crate::problem::Problem;

/// The relaxations of the pressure in each time step.
const RELAXATIONS: usize = 5;

#[gpu_fuse::fuse]
mod fused {
    use gpu_fuse::{Array, Matrix};

    fn around(u: &Matrix<f64>) -> Matrix<f64> {
        u[[1..-1, 2..]] + u[[1..-1, ..-2]] + u[[2.., 1..-1]] + u[[..-2, 1..-1]]
    }

    fn ddx(u: &Matrix<f64>) -> Matrix<f64> {
        0.5 * (u[[1..-1, 2..]] - u[[1..-1, ..-2]])
    }

    fn ddy(u: &Matrix<f64>) -> Matrix<f64> {
        0.5 * (u[[2.., 1..-1]] - u[[..-2, 1..-1]])
    }

    /// The interior of `q` once it has been carried along and has diffused.
    fn transported(q: &Matrix<f64>, u: &Matrix<f64>, v: &Matrix<f64>) -> Matrix<f64> {
        let own = q[[1..-1, 1..-1]];
        own - u[[1..-1, 1..-1]] * ddx(q) - v[[1..-1, 1..-1]] * ddy(q) + 0.1 * (around(q) - 4.0 * own)
    }

    pub fn cavity(u: &mut Matrix<f64>, v: &mut Matrix<f64>, p: &mut Matrix<f64>, steps: usize, relaxations: usize) {
        for _ in 0..steps {
            let source = ddx(u) + ddy(v);
            for _ in 0..relaxations {
                p[[1..-1, 1..-1]] = 0.25 * (around(p) - source);
                p[[.., -1]] = p[[.., -2]];
                p[[.., 0]] = p[[.., 1]];
                p[[0, ..]] = p[[1, ..]];
                p[[-1, ..]] = 0.0;
            }
            let (new_u, new_v) = (transported(u, u, v) - 0.1 * ddx(p), transported(v, u, v) - 0.1 * ddy(p));
            u[[1..-1, 1..-1]] = new_u;
            v[[1..-1, 1..-1]] = new_v;
            u[[-1, ..]] = 0.05;
        }
    }

    fn relaxed(f: &Matrix<f64>, weighted: &Matrix<f64>, along: &Matrix<f64>, rest: &Matrix<f64>) -> Matrix<f64> {
        f + (weighted * (rest + 3.0 * along + 4.5 * along * along) - f) * 0.8
    }

    /// D2Q9: at rest; east, north, west and south; and the diagonals in the same order.
    pub fn boltzmann(f: &mut Array<f64, 3>, steps: usize) {
        for _ in 0..steps {
            let density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8];
            let u = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) / density;
            let v = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) / density;
            let rest = 1.0 - 1.5 * (u * u + v * v);
            let (side, corner) = (density * (1.0 / 9.0), density * (1.0 / 36.0));
            f[0] = relaxed(f[0], 4.0 * side, zeros_like(u), rest);
            f[1] = relaxed(f[1], side, u, rest).roll_axis(1, 1);
            f[2] = relaxed(f[2], side, v, rest).roll_axis(0, 1);
            f[3] = relaxed(f[3], side, -u, rest).roll_axis(1, -1);
            f[4] = relaxed(f[4], side, -v, rest).roll_axis(0, -1);
            f[5] = relaxed(f[5], corner, u + v, rest).roll_axis(0, 1).roll_axis(1, 1);
            f[6] = relaxed(f[6], corner, v - u, rest).roll_axis(0, 1).roll_axis(1, -1);
            f[7] = relaxed(f[7], corner, -u - v, rest).roll_axis(0, -1).roll_axis(1, -1);
            f[8] = relaxed(f[8], corner, u - v, rest).roll_axis(0, -1).roll_axis(1, 1);
        }
    }
}

fn around([up, own, down]: [&[f64]; 3], j: usize) -> f64 {
    own[j + 1] + own[j - 1] + down[j] + up[j]
}

/// The central differences along a row and down a column.
fn slopes([up, own, down]: [&[f64]; 3], j: usize) -> [f64; 2] {
    [0.5 * (own[j + 1] - own[j - 1]), 0.5 * (down[j] - up[j])]
}

fn plain_cavity([u, v, p]: [&mut [f64]; 3], n: usize) {
    let (mut source, mut old, mut old_u, mut old_v) = (vec![0.0; n * n], p.to_vec(), u.to_vec(), v.to_vec());
    for _ in 0..STEPS {
        for i in 1..n - 1 {
            let (u, v, source) = (rows_round(u, n, i), rows_round(v, n, i), row_mut(&mut source, n, i));
            (1..n - 1).for_each(|j| source[j] = slopes(u, j)[0] + slopes(v, j)[1]);
        }
        for _ in 0..RELAXATIONS {
            old.copy_from_slice(p);
            for i in 1..n - 1 {
                let (old, source, p) = (rows_round(&old, n, i), row(&source, n, i), row_mut(p, n, i));
                (1..n - 1).for_each(|j| p[j] = 0.25 * (around(old, j) - source[j]));
                (p[n - 1], p[0]) = (p[n - 2], p[1]);
            }
            p.copy_within(n..2 * n, 0);
            row_mut(p, n, n - 1).fill(0.0);
        }
        old_u.copy_from_slice(u);
        old_v.copy_from_slice(v);
        for i in 1..n - 1 {
            let (us, vs, p) = (rows_round(&old_u, n, i), rows_round(&old_v, n, i), rows_round(p, n, i));
            let (u, v) = (row_mut(u, n, i), row_mut(v, n, i));
            for j in 1..n - 1 {
                let transported = |q: [&[f64]; 3]| {
                    let [ddx, ddy] = slopes(q, j);
                    q[1][j] - us[1][j] * ddx - vs[1][j] * ddy + 0.1 * (around(q, j) - 4.0 * q[1][j])
                };
                (u[j], v[j]) = (transported(us) - 0.1 * slopes(p, j)[0], transported(vs) - 0.1 * slopes(p, j)[1]);
            }
        }
        row_mut(u, n, n - 1).fill(0.05);
    }
}

pub fn cavity(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, -0.01..0.01), (n * n, -0.01..0.01), (n * n, -0.01..0.01)])?;
    state.plain(|arrays| plain_cavity(arrays, n)).fused(|[u, v, p]| {
        let [mut u, mut v, mut p] = [u.reshape_mut([n, n])?, v.reshape_mut([n, n])?, p.reshape_mut([n, n])?];
        fused::cavity(&mut u, &mut v, &mut p, STEPS, RELAXATIONS)
    });
    Ok(())
}

/// The rows down and the columns across that each population moves.
const VELOCITIES: [[isize; 2]; 9] = [[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [1, -1], [-1, -1], [-1, 1]];

pub fn boltzmann(problem: &mut Problem) -> Outcome {
    let n = problem.side().div_ceil(3);
    let mut state = problem.state([(9 * n * n, 0.1..0.11)])?;
    state.plain(|[mut f]| {
        let mut spare = f.to_vec();
        let mut new = &mut spare[..];
        for _ in 0..STEPS {
            for (i, j) in (0..n).flat_map(|i| (0..n).map(move |j| (i, j))) {
                let own: [f64; 9] = std::array::from_fn(|q| f[(q * n + i) * n + j]);
                let density: f64 = own.iter().sum();
                let u = (own[1] - own[3] + own[5] - own[6] - own[7] + own[8]) / density;
                let v = (own[2] - own[4] + own[5] + own[6] - own[7] - own[8]) / density;
                let rest = 1.0 - 1.5 * (u * u + v * v);
                let [rows, columns] =
                    [i, j].map(|k| [if k == 0 { n - 1 } else { k - 1 }, k, if k + 1 == n { 0 } else { k + 1 }]);
                for (q, [down, across]) in VELOCITIES.into_iter().enumerate() {
                    let weight = [4.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0][(down.abs() + across.abs()) as usize];
                    let along = across as f64 * u + down as f64 * v;
                    let balanced = weight * density * (rest + 3.0 * along + 4.5 * along * along);
                    let target = (q * n + rows[(down + 1) as usize]) * n + columns[(across + 1) as usize];
                    new[target] = own[q] + (balanced - own[q]) * 0.8;
                }
            }
            (f, new) = (new, f);
        }
    });
    state.fused(|[f]| fused::boltzmann(&mut f.reshape_mut([9, n, n])?, STEPS));
    Ok(())
}
