//! Preconditioned conjugate gradients: the whole solve, with its test for convergence, is one kernel.
//!
//! The argument is a Matrix Market file, or the side of a grid on which to solve a Poisson problem.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod load;
mod market;

use common::sparse::Csr;
use common::{Outcome, check, measure};
use gpu_fuse::{Device, Vector};
use std::path::Path;
use std::process::ExitCode;

const TOLERANCE: f64 = 1e-8;
const SOURCE: &str = "FILE.mtx | SIDE";

fn main() -> ExitCode {
    common::main(&[SOURCE], |device, args| {
        let a = match args.get(SOURCE).map(Path::new) {
            Some(path) if !load::is_number(path) => load::matrix(path)?,
            _ => Csr::poisson(args.size(SOURCE, 32, 1..=10_000)?),
        };
        run(device, &a).map(drop)
    })
}

/// Solves a system whose solution is all ones. Returns the number of iterations and the largest error.
fn run(device: &Device, a: &Csr) -> Outcome<(usize, f64)> {
    let n = a.rows();
    let row_sums = a.times(&vec![1.0; n]);
    if row_sums.iter().all(|&sum| sum == 0.0) {
        return Err("every row sums to zero, so the matrix is singular".into());
    }
    let (offsets, columns, values) = a.to_device(device)?;
    let (diagonal, b) = (Vector::from_slice(device, &a.diagonal())?, Vector::from_slice(device, &row_sums)?);

    println!("Conjugate gradients on {n} unknowns, with {} entries", values.len());
    let limit = 100 + 10 * n;
    let (x, iterations, residual) =
        measure(device, || kernel::solve(&offsets, &columns, &values, &diagonal, &b, TOLERANCE, limit))?;
    if residual.is_nan() || residual > TOLERANCE {
        let cause = "the matrix is not positive definite, or is too ill-conditioned";
        return Err(
            format!("no convergence: the residual is {residual:.1e} after {iterations} iterations; {cause}").into()
        );
    }
    let x = x.to_vec()?;
    let error = x.iter().fold(0.0, |worst, x| (x - 1.0).abs().max(worst));
    println!("  {iterations} iterations, relative residual {residual:.1e}, max |x - 1| = {error:.1e}");

    // The tolerance bounds the 2-norm, which may be √n times the largest element.
    check("A x against b", &a.times(&x), &row_sums, 2.0 * TOLERANCE * (n as f64).sqrt())?;
    Ok((iterations, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix(body: &str) -> Outcome<Csr> {
        load::suitable(market::parse(format!("%%MatrixMarket matrix coordinate real general\n{body}").as_bytes())?)
    }

    #[test]
    fn solves_a_poisson_problem_in_one_kernel() {
        common::test(|device| {
            let (iterations, error) = run(device, &Csr::poisson(7))?;
            // By symmetry, b meets eigenvectors with only nine different eigenvalues.
            assert!(iterations == 9 && error < 1e-12, "{iterations} iterations, error {error}");
            Ok(())
        });
    }

    #[test]
    fn the_preconditioner_solves_a_diagonal_matrix_at_once() {
        common::test(|device| {
            assert_eq!(run(device, &matrix("3 3 3\n1 1 1\n2 2 32\n3 3 1024")?)?, (1, 0.0));
            Ok(())
        });
    }

    #[test]
    fn says_why_a_matrix_is_unsuitable() {
        let cases = [
            ("2 3 0", "is 2 by 3"),
            ("4000000000 4000000000 1\n1 1 1", "cannot fill a diagonal"),
            ("2 2 2\n1 1 1\n2 2 -1", "has -1 in row 2"),
            ("2 2 3\n1 1 1\n2 2 1\n2 1 5", "entry (2, 1) is 5 but (1, 2) is 0"),
            ("2 2 4\n1 1 1\n2 2 1\n2 1 -1\n1 2 -1", "singular"),
            // Indefinite, with p·Ap = 0 in the first iteration.
            ("6 6 8\n1 1 1\n2 2 1\n1 2 -2\n2 1 -2\n3 3 1\n4 4 .5\n5 5 .25\n6 6 .25", "no convergence"),
        ];
        common::test(|device| {
            for (body, expected) in cases {
                let message = matrix(body).and_then(|a| run(device, &a)).unwrap_err().to_string();
                assert!(message.contains(expected), "{message}");
            }
            Ok(())
        });
    }
}
