//! PageRank: a loop round a sparse product with very uneven rows.

#[path = "../../../examples/pagerank/kernel.rs"]
mod kernel;
#[path = "../../../examples/pagerank/web.rs"]
mod web;

use crate::common::Outcome;
use crate::constants::CONVERGED;
use crate::problem::{FUSED, Problem, UNFUSED};
use crate::unfused as op;
use gpu_fuse::Vector;
use kernel::DAMPING;

const STEPS: usize = 25;

pub fn run(problem: &mut Problem) -> Outcome {
    let (pages, device, tolerance) = (problem.size, problem.device, CONVERGED.into());
    let (web, even) = (web::Web::random(pages), 1.0 / pages as f64);
    let (offsets, sources, shares) = web.links.to_device(device)?;
    let dead_end = Vector::from_slice(device, &web.dead_end)?;
    problem.expect::<f64>(|| vec![(0..STEPS).fold(vec![even; pages], |rank, _| web.surf(&rank, DAMPING))]);
    problem.returning(FUSED, || Ok(kernel::pagerank(&offsets, &sources, &shares, &dead_end, tolerance, STEPS)?.0));

    // The baseline's sparse product takes `i32` indices, and its sum over the dead ends is a dot product.
    let signed = |indices: &[u32]| Vector::from_slice(device, &Vec::from_iter(indices.iter().map(|&i| i as i32)));
    let (offsets, sources) = (signed(&web.links.offsets)?, signed(&web.links.columns)?);
    let dead_end = Vector::from_slice(device, &Vec::from_iter(web.dead_end.iter().map(|&dead| f64::from(dead))))?;
    problem.returning(UNFUSED, || {
        let mut rank = Vector::full(device, [pages], even)?;
        for _ in 0..STEPS {
            let followed = op::sparse_times(&shares, &sources, &offsets, &rank)?;
            let jumps = (DAMPING * op::inner(&dead_end, &rank)? + 1.0 - DAMPING) * even;
            let previous = std::mem::replace(&mut rank, op::shift(&op::scale(&followed, DAMPING)?, jumps)?);
            if op::absolute_total(&op::minus(&rank, &previous)?)? <= tolerance {
                break;
            }
        }
        Ok(rank)
    });
    Ok(())
}
