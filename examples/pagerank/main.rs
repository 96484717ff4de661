//! PageRank: a loop round a sparse product whose rows are mostly short and sometimes huge, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod web;

use common::{Outcome, check, measure};
use gpu_fuse::{Device, Vector};
use kernel::DAMPING;
use std::process::ExitCode;
use web::Web;

const TOLERANCE: f64 = 1e-9;
/// Each iteration multiplies the change by `DAMPING` or less, so this is never reached.
const LIMIT: usize = 200;

fn main() -> ExitCode {
    common::main(&["PAGES"], |device, args| run(device, args.size("PAGES", 3000, 1..=1 << 26)?))
}

fn run(device: &Device, pages: usize) -> Outcome {
    let web = Web::random(pages);
    let (offsets, sources, shares) = web.links.to_device(device)?;
    let dead_end = Vector::from_slice(device, &web.dead_end)?;

    println!("PageRank of {pages} pages with {} links", sources.len());
    let (rank, iterations) =
        measure(device, || kernel::pagerank(&offsets, &sources, &shares, &dead_end, TOLERANCE, LIMIT))?;
    println!("  {iterations} iterations; the first pages have the ranks {:.5}", rank.slice(..pages.min(4))?);

    let (expected, expected_iterations) = reference(&web);
    check("ranks", &rank.to_vec()?, &expected, 1e-9)?;
    check("iterations", &[iterations as f64], &[expected_iterations as f64], 0.0)
}

fn reference(web: &Web) -> (Vec<f64>, usize) {
    let n = web.dead_end.len() as f64;
    let mut rank = vec![1.0 / n; web.dead_end.len()];
    for iterations in 1..=LIMIT {
        let next = web.surf(&rank, DAMPING);
        let previous = std::mem::replace(&mut rank, next);
        if rank.iter().zip(previous).map(|(new, old)| (new - old).abs()).sum::<f64>() <= TOLERANCE {
            return (rank, iterations);
        }
    }
    (rank, LIMIT)
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 300));
}
