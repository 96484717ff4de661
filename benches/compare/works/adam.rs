//! A step of Adam, in place. The state is the parameters `p`, which are the answer, and the moments `m` and `v`.

#[path = "../../../examples/adam/kernel.rs"]
mod kernel;

use crate::check::{CHECKED_CALLS, tabulate, total};
use crate::common::Outcome;
use crate::constants::{BETA1, BETA2, EPSILON, LEARNING_RATE};
use crate::problem::{FUSED, NDARRAY, Problem, UNFUSED};
use crate::unfused as op;
use crate::zipped::each;
use gpu_fuse::{Vector, fuse};
use kernel::Adam;

#[fuse]
fn step(g: &Vector<f32>, m: &mut Vector<f32>, v: &mut Vector<f32>, p: &mut Vector<f32>) {
    *m = BETA1 * m + (1.0 - BETA1) * g;
    *v = BETA2 * v + (1.0 - BETA2) * g * g;
    *p -= LEARNING_RATE * m / (sqrt(v) + EPSILON);
}

/// One parameter after the checked calls. The moments are divided by `biases` before they are used.
fn reference([g, mut m, mut v, mut p]: [f64; 4], settings: [f32; 4], biases: [f64; 2]) -> f64 {
    let [beta1, beta2, rate, epsilon] = settings.map(f64::from);
    for _ in 0..CHECKED_CALLS {
        m += (1.0 - beta1) * (g - m);
        v += (1.0 - beta2) * (g * g - v);
        p -= rate * (m / biases[0]) / ((v / biases[1]).sqrt() + epsilon);
    }
    p
}

/// With neither clipping nor bias correction, so that it is one elementwise pass.
pub fn unclipped(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let [g, m, v, p] = [-1.0..1.0, -1.0..1.0, 0.1..1.0, -1.0..1.0].map(|range| problem.input::<f32, 1>([n], range));
    let (g, m, v, p, settings) = (g?, m?, v?, p?, [BETA1, BETA2, LEARNING_RATE, EPSILON]);
    problem.expect::<f32>(|| vec![tabulate(n, |i| reference([&g, &m, &v, &p].map(|x| x.at(i)), settings, [1.0; 2]))]);
    let start = || Ok([p.to_array()?, m.to_array()?, v.to_array()?]);
    problem.in_place(FUSED, start, |[p, m, v]| step(&g, m, v, p));
    problem.in_place(UNFUSED, start, |[p, m, v]| {
        *m = op::axpy(BETA1, m, &op::scale(&g, 1.0 - BETA1)?)?;
        *v = op::axpy(BETA2, v, &op::scale(&op::times(&g, &g)?, 1.0 - BETA2)?)?;
        *p = op::axpy(-LEARNING_RATE, &op::over(m, &op::shift(&op::root(v)?, EPSILON)?)?, p)?;
        Ok(())
    });
    let start = || [&p, &m, &v].map(|x| x.to_host::<f32>());
    problem.host_in_place(NDARRAY, start, |[p, m, v]| {
        *m *= BETA1;
        m.scaled_add(1.0 - BETA1, g.host());
        *v *= BETA2;
        v.scaled_add(1.0 - BETA2, &(g.host() * g.host()));
        p.scaled_add(-LEARNING_RATE, &(&*m / (v.sqrt() + EPSILON)));
    });
    problem.zipped(start, |threads, [p, m, v]| {
        each!(threads, p, m, v, g.host(); |p, m, v, g| {
            *m = BETA1 * *m + (1.0 - BETA1) * g;
            *v = BETA2 * *v + (1.0 - BETA2) * g * g;
            *p -= LEARNING_RATE * *m / (v.sqrt() + EPSILON);
        })
    });
    problem.limits(7 * size_of::<f32>() * n, 1);
    problem.export::<f32>("adam", &[&g, &m, &v, &p], &[n], 1)
}

/// The example's step, which needs the gradient's norm before it can update anything.
pub fn clipped(problem: &mut Problem) -> Outcome {
    let (n, device, t) = (problem.size, problem.device, 10);
    let Adam { rate, beta1, beta2, epsilon, max_norm } = Adam::USUAL;
    let (gradient, biases) = (problem.input([n], 0.01..0.1)?, [beta1, beta2].map(|beta| 1.0 - beta.powi(t)));
    problem.expect::<f32>(|| {
        let factor = (f64::from(max_norm) / total(n, |i| gradient.at(i).powi(2)).sqrt()).min(1.0);
        let start = |i| [factor * gradient.at(i), 0.0, 0.0, 0.0];
        vec![tabulate(n, |i| reference(start(i), [beta1, beta2, rate, epsilon], biases.map(f64::from)))]
    });
    let start = || Ok([Vector::zeros(device, [n])?, Vector::zeros(device, [n])?, Vector::zeros(device, [n])?]);
    problem.in_place(FUSED, start, |[p, m, v]| Adam::USUAL.step(t, &gradient, p, m, v).map(drop));
    problem.in_place(UNFUSED, start, |[p, m, v]| {
        let g = op::scale(&gradient, (max_norm / op::length(&gradient)?).min(1.0))?;
        op::axpby(1.0 - beta1, &g, beta1, m)?;
        op::axpby(1.0 - beta2, &op::times(&g, &g)?, beta2, v)?;
        op::axpby(-rate / biases[0], &op::over(m, &op::root_plus(v, biases[1].recip(), epsilon)?)?, 1.0, p)
    });
    Ok(())
}
