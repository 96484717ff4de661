//! Assignments to parts of arrays, which could cost as much as the whole.

use crate::common::Outcome;
use crate::kernels::{STEPS, row, row_mut, stencils};
use crate::problem::{Problem, UNFUSED};

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Matrix, Vector};

    pub fn step(from: &Matrix<f64>, to: &mut Matrix<f64>) {
        let across = from[[1..-1, 1..-1]] + from[[1..-1, ..-2]] + from[[1..-1, 2..]];
        to[[1..-1, 1..-1]] = 0.2 * (across + from[[..-2, 1..-1]] + from[[2.., 1..-1]]);
    }

    pub fn edges(u: &mut Matrix<f64>) {
        u[[.., -1]] = u[[.., -2]];
        u[[0, ..]] = u[[1, ..]];
        u[[.., 0]] = u[[.., 1]];
        u[[-1, ..]] = u[[-2, ..]];
    }

    pub fn named_row(m: &mut Matrix<f64>) {
        let [rows, columns] = m.shape();
        for i in 1..rows {
            let up = m[[i - 1, ..]];
            for j in 1..columns {
                m[[i, j]] = 0.5 * (up[j] + m[[i, j - 1]]);
            }
        }
    }

    pub fn tried_rows(out: &mut Matrix<f64>, change: &Matrix<f64>, chance: &Vector<f64>) {
        for i in 0..chance.len() {
            let mut next = out;
            next[[i, ..]] += change[[i, ..]];
            *out = if chance[i] > 0.5 { next } else { out };
        }
    }

    pub fn running(x: &Vector<f64>) -> Vector<f64> {
        let mut y = x;
        for i in 1..y.len() {
            y[i] += 0.5 * y[i - 1];
        }
        y
    }
}

pub fn two_stencils(problem: &mut Problem) -> Outcome {
    let shape @ [n, _] = [problem.side(); 2];
    let mut state = problem.state::<f64, 2>([(n * n, 0.0..1.0), (n * n, 0.0..1.0)])?;
    state
        .expect(|[a, b]| (0..STEPS).for_each(|_| _ = (stencils::five_points(a, b, n), stencils::five_points(b, a, n))));
    state.fused(|[a, b]| stencils::fused::jacobi_2d(&mut a.reshape_mut(shape)?, &mut b.reshape_mut(shape)?, STEPS));
    state.on_device(UNFUSED, |[a, b]| {
        let (mut a, mut b) = (a.reshape_mut(shape)?, b.reshape_mut(shape)?);
        (0..STEPS).try_for_each(|_| fused::step(&a, &mut b).and_then(|()| fused::step(&b, &mut a)))
    });
    Ok(())
}

pub fn stencil_with_edges(problem: &mut Problem) -> Outcome {
    let shape @ [n, _] = [problem.side(); 2];
    let mut state = problem.state::<f64, 1>([(n * n, 0.0..1.0)])?;
    state.expect(|[u]| stencils::plain_insulated(u, n));
    state.fused(|[u]| stencils::fused::insulated(&mut u.reshape_mut(shape)?, STEPS));
    state.on_device(UNFUSED, |[u]| {
        let mut spare = u.to_array()?;
        let (mut old, mut new) = (u.reshape_mut(shape)?, spare.reshape_mut(shape)?);
        for _ in 0..STEPS {
            fused::step(&old, &mut new).and_then(|()| fused::edges(&mut new))?;
            std::mem::swap(&mut old, &mut new);
        }
        Ok(())
    });
    Ok(())
}

pub fn named_row(problem: &mut Problem) -> Outcome {
    let shape @ [rows, n] = [problem.size.div_ceil(8), 8];
    let mut state = problem.state([(rows * n, 0.0..1.0)])?;
    state.plain(|[m]| {
        for i in 1..rows {
            let (up, own) = m[(i - 1) * n..][..2 * n].split_at_mut(n);
            (1..std::hint::black_box(n)).for_each(|j| own[j] = 0.5 * (up[j] + own[j - 1]));
        }
    });
    state.fused(|[m]| fused::named_row(&mut m.reshape_mut(shape)?));
    Ok(())
}

pub fn tried_rows(problem: &mut Problem) -> Outcome {
    let shape @ [rows, n] = [problem.size.div_ceil(100), 100];
    let mut state = problem.state([rows * n, rows * n, rows].map(|len| (len, 0.0..1.0)))?;
    state.plain(|[out, change, chance]| {
        for i in (0..rows).filter(|&i| chance[i] > 0.5) {
            row_mut(out, n, i).iter_mut().zip(row(change, n, i)).for_each(|(out, change)| *out += change);
        }
    });
    state.fused(|[out, change, chance]| {
        fused::tried_rows(&mut out.reshape_mut(shape)?, &change.reshape(shape)?, chance)
    });
    Ok(())
}

pub fn running(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let mut state = problem.state([(n, 0.0..1.0), (n, 0.0..1.0)])?;
    state.plain(|[x, y]| {
        y.copy_from_slice(x);
        (1..n).for_each(|i| y[i] += 0.5 * y[i - 1]);
    });
    state.fused(|[x, y]| fused::running(x).map(|new| *y = new));
    Ok(())
}
