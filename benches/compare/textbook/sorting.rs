//! A sort and a selection of `f32`, beside the standard library's unstable ones on a copy of the input.

use crate::common::{Outcome, Random, widen};
use crate::problem::{FUSED, PLAIN, Problem};
use gpu_fuse::{Vector, fuse};

const KEPT: usize = 50;

#[fuse]
fn sorted(x: &Vector<f32>, y: &mut Vector<f32>) {
    *y = sort(x);
}

#[fuse]
fn largest(x: &Vector<f32>, k: usize) -> (Vector<f32>, Vector<usize>) {
    x.top_k(k)
}

/// A problem's own inputs repeat, and repeats make a sort faster.
fn input(problem: &Problem) -> Outcome<(Vec<f32>, Vector<f32>, Vec<f64>)> {
    let x = Random::default().array(problem.device, [problem.size], -1.0, 1.0)?;
    let mut ascending = widen(&x.to_vec()?);
    ascending.sort_by(f64::total_cmp);
    Ok((x.to_vec()?, x, ascending))
}

pub fn sort(problem: &mut Problem) -> Outcome {
    let (data, x, ascending) = input(problem)?;
    problem.expect::<f32>(|| vec![ascending]);
    problem.in_place(FUSED, || x.to_array(), |y| sorted(&x, y));
    let by_std = |y: &mut Vec<f32>| {
        y.copy_from_slice(&data);
        y.sort_unstable_by(f32::total_cmp);
    };
    problem.host_in_place(PLAIN, || data.clone(), by_std);
    problem.export::<f32>("sort", &[&data], &[data.len()], 1)
}

pub fn top_k(problem: &mut Problem) -> Outcome {
    let (data, x, ascending) = input(problem)?;
    problem.expect::<f32>(|| vec![ascending.into_iter().rev().take(KEPT).collect()]);
    problem.returning(FUSED, || Ok(largest(&x, KEPT)?.0));
    let (mut room, descending) = (data.clone(), |a: &f32, b: &f32| b.total_cmp(a));
    problem.host_returning(PLAIN, || {
        room.copy_from_slice(&data);
        room.select_nth_unstable_by(KEPT - 1, descending);
        room[..KEPT].sort_unstable_by(descending);
        room[..KEPT].to_vec()
    });
    problem.export::<f32>("top_k", &[&data], &[KEPT], 1)
}
