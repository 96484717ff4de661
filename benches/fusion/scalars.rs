//! What a scalar costs: one that feeds an array, a trace, and one element.

use crate::common::{Outcome, Random};
use crate::harness::Suite;
use crate::ops;
use crate::report::{FUSED, NDARRAY, PLAIN};
use gpu_fuse::{Matrix, Scalar, Vector, fuse};
use ndarray::Array1;
use std::hint::black_box;

const THROUGH_HOST: &str = "unfused, scalar through the host";
const ON_DEVICE: &str = "unfused, scalar on the device";

#[fuse]
fn with_dot(a: &Vector<f32>, b: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>) -> Vector<f32> {
    dot(a, b) * c + d
}

#[fuse]
fn with_sum(a: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>) -> Vector<f32> {
    sum(a) * c + d
}

#[fuse]
fn trace_to_host(m: &Matrix<f32>) -> f32 {
    trace(m)
}

#[fuse]
fn trace_on_device(m: &Matrix<f32>) -> Scalar<f32> {
    trace(m)
}

/// The least that a launch can do.
#[fuse]
fn clear(s: &mut Scalar<f32>) {
    *s = 0.0;
}

pub fn bench(suite: &mut Suite) -> Outcome {
    for &n in suite.size(&[3, 1000, 100_000, 1 << 24][..], &[3, 1000]) {
        feeding_an_array(suite, n)?;
    }
    small(suite)
}

fn feeding_an_array(suite: &mut Suite, n: usize) -> Outcome {
    let mut random = Random::default();
    let mut input = || -> Outcome<_> {
        let array = random.array(&suite.device, [n], -1.0, 1.0)?;
        Ok((Array1::from(array.to_vec()?), array))
    };
    let [(host_a, a), (host_b, b), (host_c, c), (host_d, d)] = [input()?, input()?, input()?, input()?];

    let mut row = suite.row("dot", format!("{n} elements"));
    row.rival(FUSED, || with_dot(&a, &b, &c, &d))?;
    row.rival(THROUGH_HOST, || ops::plus(&ops::times_host(&c, ops::dot_to_host(&a, &b)?)?, &d))?;
    row.rival(ON_DEVICE, || ops::plus(&ops::times_scalar(&c, &ops::dot_on_device(&a, &b)?)?, &d))?;
    row.rival(NDARRAY, || Ok(black_box(&host_a).dot(&host_b) * &host_c + &host_d))?;
    // A copy moves 8 bytes an element, and the fused call 20.
    row.time("copy of one array", || a.to_array());

    let mut row = suite.row("sum", format!("{n} elements"));
    row.rival(FUSED, || with_sum(&a, &c, &d))?;
    row.rival(THROUGH_HOST, || ops::plus(&ops::times_host(&c, ops::sum_to_host(&a)?)?, &d))?;
    row.rival(ON_DEVICE, || ops::plus(&ops::times_scalar(&c, &ops::sum_on_device(&a)?)?, &d))?;
    row.rival(NDARRAY, || Ok(black_box(&host_a).sum() * &host_c + &host_d))
}

fn small(suite: &mut Suite) -> Outcome {
    let side = black_box(128);
    let m = Random::default().array(&suite.device, [side, side], 0.0, 1.0)?;
    let (host, mut scalar) = (m.to_vec()?, Scalar::new(&suite.device, 1.0)?);

    let mut row = suite.row("small", format!("trace {side}x{side}"));
    row.rival(FUSED, || trace_to_host(black_box(&m)))?;
    row.rival("fused, result on the device", || trace_on_device(black_box(&m)))?;
    row.rival(PLAIN, || Ok(black_box(&host).iter().step_by(side + 1).sum::<f32>()))?;

    let mut row = suite.row("small", "read one element");
    row.rival("get", || black_box(&m).get([5, 7]))?;
    row.rival(PLAIN, || Ok(black_box(&host)[5 * side + 7]))?;

    suite.row("small", "empty launch").time(FUSED, || clear(black_box(&mut scalar)));
    Ok(())
}
