//! k-means to convergence: nested reductions, a scatter and the loop round them, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod plain;

use common::{Outcome, Random, check, measure};
use gpu_fuse::{Device, Matrix};
use std::process::ExitCode;

const MOST_TURNS: usize = 300;

fn main() -> ExitCode {
    common::main(&["POINTS", "CLUSTERS", "DIMENSIONS"], |device, args| {
        let n = args.size("POINTS", 4000, 1..=1 << 28)?;
        run(device, n, args.size("CLUSTERS", 8.min(n), 1..=n)?, args.size("DIMENSIONS", 16, 1..=1 << 20)?)
    })
}

fn run(device: &Device, n: usize, k: usize, dimensions: usize) -> Outcome {
    // The points lie in `k` clouds, and the search starts from the first `k` of them.
    let mut random = Random::default();
    let (middles, mut data) =
        (random.values(&[k, dimensions], -1.0, 1.0)?, random.values(&[n, dimensions], -0.6, 0.6)?);
    for point in data.chunks_mut(dimensions) {
        point.iter_mut().zip(&middles[random.below(k) * dimensions..]).for_each(|(x, middle)| *x += middle);
    }
    let points = Matrix::from_shape(device, [n, dimensions], &data)?;
    let start = points.slice_axis(0, ..k)?;

    println!("{k} clusters of {n} points, in {dimensions} dimensions");
    let (centres, labels, turns) = measure(device, || kernel::cluster(&points, &start, MOST_TURNS))?;
    println!("  after {turns} turns the first points are in {}", labels.slice(..n.min(8))?);

    let expected = plain::cluster(&data, &data[..k * dimensions], dimensions, MOST_TURNS);
    if (labels.to_vec()?, turns) != (expected.1, expected.2) {
        return Err(format!("the reference has other clusters, after {} turns", expected.2).into());
    }
    check("centres", &centres.to_vec()?, &expected.0, 1e-12)
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 301, 7, 5));
}
