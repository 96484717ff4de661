//! The assignment step of k-means: three reductions, each inside the last, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;

use common::{Outcome, Random, check, fetch, measure};
use gpu_fuse::Device;
use std::process::ExitCode;

fn main() -> ExitCode {
    common::main(&["POINTS", "CENTROIDS", "DIMENSIONS"], |device, args| {
        let n = args.size("POINTS", 4000, 1..=1 << 28)?;
        run(device, n, args.size("CENTROIDS", 8, 1..=1 << 20)?, args.size("DIMENSIONS", 16, 1..=1 << 20)?)
    })
}

fn run(device: &Device, n: usize, k: usize, dimensions: usize) -> Outcome {
    let mut random = Random::default();
    let points = random.array(device, [n, dimensions], -1.0, 1.0)?;
    let centroids = random.array(device, [k, dimensions], -0.5, 0.5)?;

    println!("The nearest of {k} centroids to each of {n} points, in {dimensions} dimensions");
    let (nearest, inertia) = measure(device, || kernel::assign(&points, &centroids))?;
    println!("  the first points go to {}, and the inertia is {inertia:.2}", nearest.slice(..n.min(8))?);

    // Rounding may break a near tie either way, so compare the distances and not the indices.
    let (points, centroids) = (fetch(&points)?, fetch(&centroids)?);
    let (mut chosen, mut least) = (Vec::new(), Vec::new());
    for (point, index) in points.chunks(dimensions).zip(nearest.to_vec()?) {
        let distances: Vec<_> =
            centroids.chunks(dimensions).map(|centroid| squared_distance(point, centroid)).collect();
        chosen.push(*distances.get(index).ok_or("a point went to a centroid that does not exist")?);
        least.push(distances.into_iter().fold(f64::INFINITY, f64::min));
    }
    check("distances", &chosen, &least, 1e-5)?;
    check("inertia", &[inertia.item()?], &[least.iter().sum()], 1e-5)
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 301, 7, 5));
}
