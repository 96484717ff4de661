//! A Cholesky factorisation and its two triangular solves, with slices that move as the loops go, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod plain;

use common::{Outcome, Random, check, measure};
use gpu_fuse::{Device, Matrix, Vector};
use kernel::cholesky;
use std::process::ExitCode;

fn main() -> ExitCode {
    common::main(&["UNKNOWNS"], |device, args| run(device, args.size("UNKNOWNS", 200, 1..=1 << 15)?))
}

fn run(device: &Device, n: usize) -> Outcome {
    // The covariance of a Gaussian process at `n` random places, with some noise on its diagonal.
    let mut random = Random::default();
    let (places, b, mut a) =
        (random.values(&[n], 0.0, 10.0)?, random.values(&[n], -1.0, 1.0)?, random.values(&[n, n], 0.0, 0.0)?);
    for (i, row) in a.chunks_mut(n).enumerate() {
        row.iter_mut().zip(&places).for_each(|(a, place)| *a = (-(place - places[i]).powi(2)).exp());
        row[i] += 0.1;
    }
    let (matrix, vector) = (Matrix::from_shape(device, [n, n], &a)?, Vector::from_slice(device, &b)?);

    println!("A system of {n} equations");
    let x = measure(device, || cholesky::solve(&matrix, &vector))?;
    println!("  the first unknowns are {:.4}", x.slice(..n.min(4))?);
    check("solution", &x.to_vec()?, &plain::solve(&a, &b), 1e-9)?;

    println!("The factor alone, and then a solve with it");
    let l = measure(device, || cholesky::factor(&matrix))?;
    check("factor", &l.to_vec()?, &plain::factor(&a, n), 1e-9)?;
    let y = measure(device, || cholesky::forward(&l, &vector))?;
    check("solution", &y.to_vec()?, &plain::forward(&l.to_vec()?, &b), 1e-9)
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 37));
}
