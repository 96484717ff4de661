//! Dense factorisations and triangular solves, in `f64`. The size is the square matrix's.

#[path = "../../../examples/cholesky/kernel.rs"]
mod kernel;
#[path = "../../../examples/cholesky/plain.rs"]
mod plain;

use crate::check::tabulate;
use crate::common::Outcome;
use crate::kernels::linear::add_multiple;
use crate::problem::{FUSED, PLAIN, Problem};
use gpu_fuse::{Matrix, Vector, fuse};
use kernel::cholesky;

/// LU with partial pivoting.
#[fuse]
fn eliminate(a: &Matrix<f64>, lu: &mut Matrix<f64>) {
    *lu = a;
    for k in 0..a.shape()[0] {
        let pivot = k + argmax(abs(lu[[k.., k]]));
        (lu[k], lu[pivot]) = (lu[pivot], lu[k]);
        lu[[k + 1.., k]] /= lu[[k, k]];
        lu[[k + 1.., k + 1..]] -= outer(lu[[k + 1.., k]], lu[[k, k + 1..]]);
    }
}

pub fn lu(problem: &mut Problem) -> Outcome {
    let shape @ [n, _] = [problem.side(); 2];
    let mut state = problem.state([(n * n, -1.0..1.0), (n * n, 0.0..1.0)])?;
    state.plain(|[a, lu]| {
        lu.copy_from_slice(a);
        for k in 0..n {
            let pivot = (k..n).fold(k, |best, i| if lu[i * n + k].abs() > lu[best * n + k].abs() { i } else { best });
            let (done, rest) = lu.split_at_mut((k + 1) * n);
            let top = &mut done[k * n..];
            if pivot > k {
                top.swap_with_slice(&mut rest[(pivot - k - 1) * n..][..n]);
            }
            for row in rest.chunks_exact_mut(n) {
                let factor = row[k] / top[k];
                row[k] = factor;
                add_multiple(&mut row[k + 1..], -factor, &top[k + 1..]);
            }
        }
    });
    state.fused(|[a, lu]| eliminate(&a.reshape(shape)?, &mut lu.reshape_mut(shape)?));
    Ok(())
}

/// Runs both on a symmetric matrix whose diagonal outweighs the rest, and a vector.
fn compare<const R: usize>(
    problem: &mut Problem,
    fused: impl Fn(&Matrix<f64>, &Vector<f64>) -> gpu_fuse::Result<gpu_fuse::Array<f64, R>>,
    plain: impl Fn(&[f64], &[f64]) -> Vec<f64>,
) -> Outcome {
    let n = problem.side();
    let (noise, vector) = (problem.input::<f64, 2>([n, n], -1.0..1.0)?, problem.input([n], -1.0..1.0)?);
    let a =
        tabulate(n * n, |k| if k / n == k % n { 2.0 * n as f64 } else { noise.at(k) + noise.at(k % n * n + k / n) });
    let (matrix, b) = (Matrix::from_shape(problem.device, [n, n], &a)?, vector.to_vec()?);
    problem.expect::<f64>(|| vec![plain(&a, &b)]);
    problem.returning(FUSED, || fused(&matrix, &vector));
    problem.host_returning(PLAIN, || plain(&a, &b));
    Ok(())
}

pub fn cholesky(problem: &mut Problem) -> Outcome {
    compare(problem, |a, _| cholesky::factor(a), |a, b| plain::factor(a, b.len()))
}

pub fn triangular_solve(problem: &mut Problem) -> Outcome {
    compare(problem, |l, b| cholesky::forward(l, b), plain::forward)
}

pub fn cholesky_solve(problem: &mut Problem) -> Outcome {
    compare(problem, |a, b| cholesky::solve(a, b), plain::solve)
}
