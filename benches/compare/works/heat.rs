//! Jacobi steps on a square, in place, each with a test for convergence.
#![allow(clippy::reversed_empty_ranges)] // ndarray's `s![1..-1]` counts from the end.

use crate::check::{CHECKED_CALLS, tabulate};
use crate::common::Outcome;
use crate::constants::CONVERGED;
use crate::problem::{FUSED, NDARRAY, Problem, UNFUSED};
use crate::unfused as op;
use gpu_fuse::{Matrix, fuse};
use ndarray::{Array2, ArrayViewMut1, Zip, s};
use std::hint::black_box;
use std::mem::swap;

#[fuse]
fn settle(u: &mut Matrix<f32>, steps: usize) {
    for _ in 0..steps {
        let next = 0.25 * (u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]);
        let change = max(abs(next - u[[1..-1, 1..-1]]));
        u[[1..-1, 1..-1]] = next;
        if change < CONVERGED {
            break;
        }
    }
}

fn reference_step(u: &[f64], side: usize) -> Vec<f64> {
    let inside = |i: usize| [i / side, i % side].iter().all(|k| (1..side - 1).contains(k));
    tabulate(u.len(), |i| if inside(i) { (u[i - side] + u[i + side] + u[i - 1] + u[i + 1]) / 4.0 } else { u[i] })
}

/// Returns the largest change.
fn step_with_operators(u: &mut Array2<f32>) -> f32 {
    let vertical = &u.slice(s![..-2, 1..-1]) + &u.slice(s![2.., 1..-1]);
    let next = (vertical + u.slice(s![1..-1, ..-2]) + u.slice(s![1..-1, 2..])) * 0.25;
    let mut inside = u.slice_mut(s![1..-1, 1..-1]);
    let change = (&next - &inside).fold(0f32, |most, x| most.max(x.abs()));
    inside.assign(&next);
    change
}

/// Returns the largest change.
fn step_by_hand(threads: bool, [u, spare]: &mut [Array2<f32>; 2]) -> f32 {
    let mut inside = spare.slice_mut(s![1..-1, 1..-1]);
    let rows = Zip::indexed(inside.rows_mut());
    // The bits of magnitudes are in their order, and an integer maximum vectorises.
    let row = |change: u32, i: usize, next: ArrayViewMut1<f32>| {
        let vertical = Zip::from(next).and(u.slice(s![i, 1..-1])).and(u.slice(s![i + 2, 1..-1]));
        let around = vertical.and(u.slice(s![i + 1, ..-2])).and(u.slice(s![i + 1, 2..]));
        around.and(u.slice(s![i + 1, 1..-1])).fold(change, |change, next, up, down, left, right, here| {
            *next = 0.25 * (up + down + left + right);
            change.max((*next - here).abs().to_bits())
        })
    };
    let change = if threads { rows.par_fold(|| 0, row, u32::max) } else { rows.fold(0, row) };
    swap(u, spare);
    f32::from_bits(change)
}

/// The loop on the host. The bound is hidden, or the compiler would drop the test and the change with it.
fn repeat(steps: usize, mut step: impl FnMut() -> f32) {
    for _ in 0..steps {
        if step() < black_box(CONVERGED) {
            break;
        }
    }
}

pub fn run(problem: &mut Problem) -> Outcome {
    let (side, steps) = (problem.side(), super::solver_steps(problem));
    let plate = problem.input([side, side], 0.0..1.0)?;
    problem.expect::<f32>(|| {
        vec![(0..CHECKED_CALLS * steps).fold(tabulate(plate.len(), |i| plate.at(i)), |u, _| reference_step(&u, side))]
    });
    problem.in_place(FUSED, || plate.to_array(), |u| settle(u, steps));
    let start = || Ok([plate.to_array()?, plate.to_array()?]);
    problem.in_place(UNFUSED, start, |[u, spare]| {
        for _ in 0..steps {
            op::relax(u, spare)?;
            swap(u, spare);
            if op::distance(u, spare)? < CONVERGED {
                break;
            }
        }
        Ok(())
    });
    problem.host_in_place(NDARRAY, || plate.to_host(), |u| repeat(steps, || step_with_operators(u)));
    let start = || [plate.to_host(), plate.to_host()];
    problem.zipped(start, |threads, state| repeat(steps, || step_by_hand(threads, state)));
    problem.limits(2 * size_of::<f32>() * plate.len(), steps);
    problem.export::<f32>("heat", &[&plate], &[side, side], steps)
}
