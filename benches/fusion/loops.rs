//! The examples with loops, against a launch for each step and the test on the host.
//!
//! The tolerance is 0, so that every rival makes its test and takes the same number of steps.

#[path = "../../examples/cg/kernel.rs"]
mod cg;
#[path = "../../examples/heat/kernel.rs"]
mod heat;
#[path = "../../examples/pagerank/kernel.rs"]
mod pagerank;
#[path = "../../examples/pagerank/web.rs"]
mod web;

use crate::common::Outcome;
use crate::common::sparse::Csr;
use crate::harness::Suite;
use crate::ops::{axpby, dot_to_host, norm_to_host, over, sparse_times};
use crate::report::{FUSED, RAYON, UNFUSED};
use gpu_fuse::{Matrix, Result, Vector, fuse};
use pagerank::DAMPING;
use rayon::prelude::*;

const TABLE: &str = "loops";
const STEPWISE: &str = "launch per step";

pub fn bench(suite: &mut Suite) -> Outcome {
    let steps = suite.size(25, 3);
    for &side in suite.size(&[32, 1000][..], &[8]) {
        conjugate_gradients(suite, side, steps)?;
    }
    for &pages in suite.size(&[1000, 500_000][..], &[100]) {
        page_ranks(suite, pages, steps)?;
    }
    for &side in suite.size(&[64, 1024][..], &[12]) {
        heat_flow(suite, side, 4 * steps)?;
    }
    Ok(())
}

/// The loop on the host. A step returns how far it is from converging.
fn repeat(limit: usize, mut step: impl FnMut() -> Result<f64>) -> Result<()> {
    for _ in 0..limit {
        if step()? <= 0.0 {
            break;
        }
    }
    Ok(())
}

/// Takes `r·z` and returns the next one, with `‖r‖`.
#[fuse]
#[allow(clippy::too_many_arguments)]
fn cg_step(
    offsets: &Vector<u32>,
    columns: &Vector<u32>,
    values: &Vector<f64>,
    diagonal: &Vector<f64>,
    x: &mut Vector<f64>,
    r: &mut Vector<f64>,
    p: &mut Vector<f64>,
    rz: f64,
) -> (f64, f64) {
    let ap = segment_sum(values * p[columns], offsets);
    let alpha = rz / dot(p, ap);
    *x += alpha * p;
    *r -= alpha * ap;
    let z = r / diagonal;
    *p = z + dot(r, z) / rz * p;
    (dot(r, z), norm(r))
}

fn conjugate_gradients(suite: &mut Suite, side: usize, steps: usize) -> Outcome {
    let (a, n, device) = (Csr::poisson(side), side * side, suite.device.clone());
    let (host_diagonal, host_b) = (a.diagonal(), a.times(&vec![1.0; n]));
    let (offsets, columns, values) = a.to_device(&device)?;
    let (diagonal, b) = (Vector::from_slice(&device, &host_diagonal)?, Vector::from_slice(&device, &host_b)?);
    let start = || -> Result<_> {
        let p = over(&b, &diagonal)?;
        Ok((dot_to_host(&b, &p)?, Vector::zeros(&device, [n])?, b.to_array()?, p))
    };

    let mut row = suite.row(TABLE, format!("cg {n} unknowns, {steps} steps")).within(1e-9);
    row.rival(FUSED, || Ok(cg::solve(&offsets, &columns, &values, &diagonal, &b, 0.0, steps)?.0))?;
    row.rival(STEPWISE, || {
        let (mut rz, mut x, mut r, mut p) = start()?;
        repeat(steps, || {
            let residual;
            (rz, residual) = cg_step(&offsets, &columns, &values, &diagonal, &mut x, &mut r, &mut p, rz)?;
            Ok(residual)
        })?;
        Ok(x)
    })?;
    row.rival(UNFUSED, || {
        let (mut rz, mut x, mut r, mut p) = start()?;
        repeat(steps, || {
            let ap = sparse_times(&offsets, &columns, &values, &p)?;
            let alpha = rz / dot_to_host(&p, &ap)?;
            axpby(alpha, &p, 1.0, &mut x)?;
            axpby(-alpha, &ap, 1.0, &mut r)?;
            let z = over(&r, &diagonal)?;
            let previous = std::mem::replace(&mut rz, dot_to_host(&r, &z)?);
            axpby(1.0, &z, rz / previous, &mut p)?;
            norm_to_host(&r)
        })?;
        Ok(x)
    })?;
    row.rival(RAYON, || cg_with_rayon(&a, &host_diagonal, &host_b, steps))
}

/// As one would write it by hand: three passes an iteration, and no allocation in the loop.
fn cg_with_rayon(a: &Csr, diagonal: &[f64], b: &[f64], steps: usize) -> Result<Vec<f64>> {
    const CHUNK: usize = 8192;
    let (mut x, mut r, mut ap) = (vec![0.0; b.len()], b.to_vec(), vec![0.0; b.len()]);
    let mut p: Vec<f64> = (b, diagonal).into_par_iter().with_min_len(CHUNK).map(|(b, d)| b / d).collect();
    let mut rz: f64 = (b, &p).into_par_iter().with_min_len(CHUNK).map(|(b, p)| b * p).sum();
    repeat(steps, || {
        let products = (&mut ap, &p).into_par_iter().enumerate().with_min_len(CHUNK).map(|(i, (ap, p_i))| {
            *ap = a.row_times(i, &p);
            *ap * p_i
        });
        let alpha = rz / products.sum::<f64>();
        let updates =
            (&mut x, &mut r, &p, &ap, diagonal).into_par_iter().with_min_len(CHUNK).map(|(x, r, p, ap, d)| {
                *x += alpha * p;
                *r -= alpha * ap;
                (*r * *r / d, *r * *r)
            });
        let (next, squares) = updates.reduce(|| (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        let beta = next / std::mem::replace(&mut rz, next);
        (&mut p, &r, diagonal).into_par_iter().with_min_len(CHUNK).for_each(|(p, r, d)| *p = r / d + beta * *p);
        Ok(squares.sqrt())
    })?;
    Ok(x)
}

#[fuse]
fn pagerank_step(
    offsets: &Vector<u32>,
    sources: &Vector<u32>,
    shares: &Vector<f64>,
    dead_end: &Vector<bool>,
    rank: &Vector<f64>,
) -> (Vector<f64>, f64) {
    let jumps = (DAMPING * sum(if dead_end { rank } else { 0.0 }) + 1.0 - DAMPING) / rank.len() as f64;
    let next = DAMPING * segment_sum(shares * rank[sources], offsets) + jumps;
    (next, sum(abs(next - rank)))
}

fn page_ranks(suite: &mut Suite, pages: usize, steps: usize) -> Outcome {
    let (web, device) = (web::Web::random(pages), suite.device.clone());
    let (offsets, sources, shares) = web.links.to_device(&device)?;
    let dead_end = Vector::from_slice(&device, &web.dead_end)?;

    let mut row = suite.row(TABLE, format!("PageRank {pages} pages, {steps} steps")).within(1e-9);
    row.rival(FUSED, || Ok(pagerank::pagerank(&offsets, &sources, &shares, &dead_end, 0.0, steps)?.0))?;
    row.rival(STEPWISE, || {
        let mut rank = Vector::full(&device, [pages], 1.0 / pages as f64)?;
        repeat(steps, || {
            let change;
            (rank, change) = pagerank_step(&offsets, &sources, &shares, &dead_end, &rank)?;
            Ok(change)
        })?;
        Ok(rank)
    })
}

#[fuse]
fn heat_step(u: &Matrix<f32>, next: &mut Matrix<f32>) -> f32 {
    let inner = 0.25 * (u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]);
    next[[1..-1, 1..-1]] = inner;
    max(abs(inner - u[[1..-1, 1..-1]]))
}

fn heat_flow(suite: &mut Suite, side: usize, steps: usize) -> Outcome {
    let start = Matrix::from_shape(&suite.device, [side, side], &heat::plate(side))?;

    let mut row = suite.row(TABLE, format!("heat {side}x{side}, {steps} steps")).within(0.0);
    row.rival(FUSED, || Ok(heat::settle(&start, 0.0, steps)?.0))?;
    row.rival(STEPWISE, || {
        let (mut u, mut next) = (start.to_array()?, start.to_array()?);
        repeat(steps, || {
            let change = heat_step(&u, &mut next)?;
            std::mem::swap(&mut u, &mut next);
            Ok(change.into())
        })?;
        Ok(u)
    })
}
