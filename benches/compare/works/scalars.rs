//! What a scalar costs: one that feeds an array, and one that goes to the host.

use crate::check::{tabulate, total};
use crate::common::Outcome;
use crate::cublas::{self, Reduction};
use crate::export::Raw;
use crate::input::Input;
use crate::problem::{FUSED, NDARRAY, PLAIN, Problem, UNFUSED};
use crate::unfused as op;
use crate::zipped::{self, each};
use gpu_fuse::{Matrix, Result, Vector, fuse};
use std::hint::black_box;

#[fuse]
fn by_dot(a: &Vector<f32>, b: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>, y: &mut Vector<f32>) {
    *y = dot(a, b) * c + d;
}

#[fuse]
fn by_dot_returned(a: &Vector<f32>, b: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>) -> Vector<f32> {
    dot(a, b) * c + d
}

#[fuse]
fn by_sum(a: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>, y: &mut Vector<f32>) {
    *y = sum(a) * c + d;
}

#[fuse]
fn by_trace(m: &Matrix<f32>, c: &Vector<f32>, d: &Vector<f32>, y: &mut Vector<f32>) {
    *y = trace(m) * c + d;
}

/// The part that the works of the form `scalar * c + d` share.
struct ScaleAndAdd {
    c: Input<f32, 1>,
    d: Input<f32, 1>,
}

impl ScaleAndAdd {
    /// Makes `c`, `d` and the reference, for a scalar that is the sum of these terms.
    fn new(problem: &mut Problem, terms: usize, term: impl Fn(usize) -> f64 + Sync + Send) -> Result<Self> {
        // `d` is as large as the product, so that a wrong answer cannot hide behind either.
        let (n, bound) = (problem.size, 0.25 * terms as f32);
        let (c, d) = (problem.input([n], -1.0..1.0)?, problem.input([n], -bound..bound)?);
        problem.expect::<f32>(|| {
            let scalar = total(terms, term);
            vec![tabulate(n, |i| scalar * c.at(i) + d.at(i))]
        });
        Ok(ScaleAndAdd { c, d })
    }

    /// Enters the contenders that make a new array, given how each finds the scalar.
    fn enter_eager(&self, problem: &mut Problem, unfused: impl Fn() -> Result<f32>, ndarray: impl Fn() -> f32) {
        problem.returning(UNFUSED, || op::plus(&op::scale(&self.c, unfused()?)?, &self.d));
        problem.host_returning(NDARRAY, || ndarray() * self.c.host() + self.d.host());
    }

    /// Enters the others. `inputs` are those of the scalar, and a call reads or writes `arrays` arrays in all.
    fn enter_rest(
        &self,
        problem: &mut Problem,
        zipped: impl Fn(bool) -> f32,
        reduction: Reduction,
        inputs: &[&dyn Raw],
        arrays: usize,
    ) -> Outcome {
        let Self { c, d } = self;
        let call = |threads, y: &mut ndarray::Array1<f32>| {
            let scalar = zipped(threads);
            each!(threads, y, c.host(), d.host(); |y, c, d| *y = scalar * c + d);
        };
        problem.zipped(|| c.host_blank(), call);
        cublas::scale_and_add(problem, reduction, c, d);
        problem.limits(arrays * size_of::<f32>() * c.len(), 1);
        problem.export::<f32>(problem.work.name, &[inputs, &[c, d]].concat(), &c.shape(), 1)
    }
}

pub fn dot(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let (a, b) = (problem.input([n], 0.0..1.0)?, problem.input([n], 0.0..1.0)?);
    let rest = ScaleAndAdd::new(problem, n, |i| a.at(i) * b.at(i))?;
    problem.in_place(FUSED, || rest.c.blank(), |y| by_dot(&a, &b, &rest.c, &rest.d, y));
    rest.enter_eager(problem, || op::inner(&a, &b), || a.host().dot(b.host()));
    rest.enter_rest(problem, |threads| zipped::dot(threads, a.host(), b.host()), Reduction::Dot(&a, &b), &[&a, &b], 5)
}

/// Like [`dot`], but the fused call pays for a new array as the eager contenders do.
pub fn dot_returned(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let (a, b) = (problem.input([n], 0.0..1.0)?, problem.input([n], 0.0..1.0)?);
    let rest = ScaleAndAdd::new(problem, n, |i| a.at(i) * b.at(i))?;
    problem.returning(FUSED, || by_dot_returned(&a, &b, &rest.c, &rest.d));
    rest.enter_eager(problem, || op::inner(&a, &b), || a.host().dot(b.host()));
    Ok(())
}

pub fn sum(problem: &mut Problem) -> Outcome {
    let a = problem.input([problem.size], 0.0..1.0)?;
    let rest = ScaleAndAdd::new(problem, a.len(), |i| a.at(i))?;
    problem.in_place(FUSED, || rest.c.blank(), |y| by_sum(&a, &rest.c, &rest.d, y));
    rest.enter_eager(problem, || op::total(&a), || a.host().sum());
    rest.enter_rest(problem, |threads| zipped::sum(threads, a.host()), Reduction::Sum(&a), &[&a], 4)
}

pub fn trace(problem: &mut Problem) -> Outcome {
    let side = problem.side();
    let m = problem.input([side, side], 0.0..1.0)?;
    let rest = ScaleAndAdd::new(problem, side, |i| m.at(i * side + i))?;
    problem.in_place(FUSED, || rest.c.blank(), |y| by_trace(&m, &rest.c, &rest.d, y));
    rest.enter_eager(problem, || op::diagonal_total(&m), || m.host().diag().sum());
    rest.enter_rest(problem, |_| m.host().diag().sum(), Reduction::Trace(&m), &[&m], 3)
}

/// A trace is one operation, so the baseline's kernel is the fused one.
pub fn trace_alone(problem: &mut Problem) -> Outcome {
    let side = problem.side();
    let m = problem.input::<f32, 2>([side, side], 0.0..1.0)?;
    problem.expect::<f32>(|| vec![vec![total(side, |i| m.at(i * side + i))]]);
    problem.returning(FUSED, || op::diagonal_total(black_box(&m)));
    let elements = m.to_vec()?;
    problem.host_returning(PLAIN, || black_box(&elements).iter().step_by(side + 1).sum::<f32>());
    Ok(())
}

/// Reads one element to the host, which takes no kernel.
pub fn element(problem: &mut Problem) -> Outcome {
    let (side, place) = (problem.side(), [5, 7]);
    let m = problem.input::<f32, 2>([side, side], 0.0..1.0)?;
    problem.expect::<f32>(|| vec![vec![m.at(place[0] * side + place[1])]]);
    problem.returning(FUSED, || black_box(&m).get(place));
    problem.host_returning(NDARRAY, || black_box(m.host())[place]);
    Ok(())
}
