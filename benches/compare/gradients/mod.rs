//! `value_and_grad`, beside the function alone and beside a gradient derived by hand. An answer is the value, and then
//! the gradient by each variable.

pub mod examples;
mod objectives;

use crate::check::{Answer, tabulate, total};
use crate::common::Outcome;
use crate::problem::{BY_HAND, FUNCTION, FUSED, Problem};
use gpu_fuse::{Matrix, Result, Scalar, Vector};
use objectives::layer_norm::Layer;

const WIDTH: usize = 1024;

/// A function of the place for the value, and of that for the gradient.
type Both<'f, G> = &'f dyn Fn(&mut Scalar<f32>, &mut G) -> Result<()>;

fn enter<G: Answer>(
    problem: &mut Problem,
    blank: impl Fn() -> Result<G>,
    alone: impl Fn(&mut Scalar<f32>) -> Result<()>,
    [automatic, by_hand]: [Both<G>; 2],
) -> Outcome {
    let device = problem.device.clone();
    let value = || Scalar::new(&device, f32::NAN);
    problem.in_place(FUNCTION, value, alone);
    for (contender, call) in [(FUSED, automatic), (BY_HAND, by_hand)] {
        problem.in_place(contender, || Ok((value()?, blank()?)), |(value, gradient)| call(value, gradient));
    }
    Ok(())
}

pub fn logistic(problem: &mut Problem) -> Outcome {
    use objectives::logistic::{alone, automatic, by_hand};
    let (features, n) = (128, problem.size.div_ceil(128));
    let (w, x) = (problem.input([features], -0.3..0.3)?, problem.input([n, features], -1.0..1.0)?);
    let y = problem.input([n], -1.0..1.0)?;
    problem.expect::<f32>(|| {
        let e =
            tabulate(n, |i| (-y.at(i) * (0..features).map(|k| x.at(i * features + k) * w.at(k)).sum::<f64>()).exp());
        let slope = |k| total(n, |i| -y.at(i) * e[i] / (1.0 + e[i]) * x.at(i * features + k)) / n as f64;
        vec![vec![total(n, |i| e[i].ln_1p()) / n as f64], tabulate(features, slope)]
    });
    let both: [Both<Vector<f32>>; 2] = [&|f, g| automatic(&w, &x, &y, f, g), &|f, g| by_hand(&w, &x, &y, f, g)];
    enter(problem, || w.blank(), |f| alone(&w, &x, &y, f), both)
}

pub fn rosenbrock(problem: &mut Problem) -> Outcome {
    use objectives::rosenbrock::{alone, automatic, by_hand};
    let n = problem.size;
    let x = problem.input([n], -1.0..1.0)?;
    problem.expect::<f32>(|| {
        let gap = |i: usize| x.at(i + 1) - x.at(i).powi(2);
        let as_first = |i: usize| if i + 1 < n { -400.0 * x.at(i) * gap(i) - 2.0 * (1.0 - x.at(i)) } else { 0.0 };
        let value = total(n - 1, |i| 100.0 * gap(i).powi(2) + (1.0 - x.at(i)).powi(2));
        vec![vec![value], tabulate(n, |i| as_first(i) + i.checked_sub(1).map_or(0.0, |before| 200.0 * gap(before)))]
    });
    let both: [Both<Vector<f32>>; 2] = [&|f, g| automatic(&x, f, g), &|f, g| by_hand(&x, f, g)];
    enter(problem, || x.blank(), |f| alone(&x, f), both)
}

impl Answer for Layer {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        (self.x.to_vec()?, [self.gain.to_vec()?, self.bias.to_vec()?]).error(expected)
    }
}

pub fn layer_norm(problem: &mut Problem) -> Outcome {
    use objectives::layer_norm::{alone, automatic, by_hand};
    let (rows, n) = (problem.size.div_ceil(WIDTH), WIDTH);
    let (x, v) = (problem.input([rows, n], -1.0..1.0)?, problem.input([rows, n], 0.0..1.0)?);
    let (gain, bias) = (problem.input([n], 0.5..1.5)?, problem.input([n], 0.0..1.0)?);
    problem.expect::<f32>(|| {
        let means = |term: &(dyn Fn(usize) -> f64 + Sync)| {
            tabulate(rows, |i| (i * n..(i + 1) * n).map(term).sum::<f64>() / n as f64)
        };
        let centres = means(&|k| x.at(k));
        let variances = means(&|k| (x.at(k) - centres[k / n]).powi(2));
        let factor = |k: usize| 1.0 / (variances[k / n] + 1e-5).sqrt();
        let (normal, g) = (|k: usize| (x.at(k) - centres[k / n]) * factor(k), |k: usize| v.at(k) * gain.at(k % n));
        let (shifts, stretches) = (means(&g), means(&|k| g(k) * normal(k)));
        vec![
            vec![total(x.len(), |k| (normal(k) * gain.at(k % n) + bias.at(k % n)) * v.at(k))],
            tabulate(x.len(), |k| factor(k) * (g(k) - shifts[k / n] - normal(k) * stretches[k / n])),
            tabulate(n, |j| total(rows, |i| v.at(i * n + j) * normal(i * n + j))),
            tabulate(n, |j| total(rows, |i| v.at(i * n + j))),
        ]
    });
    let layer = Layer { x: x.to_array()?, gain: gain.to_array()?, bias: bias.to_array()? };
    let blank = || Ok(Layer { x: x.blank()?, gain: gain.blank()?, bias: bias.blank()? });
    let both: [Both<Layer>; 2] = [&|f, g| automatic(&layer, &v, f, g), &|f, g| by_hand(&layer, &v, f, g)];
    enter(problem, blank, |f| alone(&layer, &v, f), both)
}

pub fn cross_entropy(problem: &mut Problem) -> Outcome {
    use objectives::cross_entropy::{alone, automatic, by_hand};
    let (rows, n) = (problem.size.div_ceil(WIDTH), WIDTH);
    let (z, label) = (problem.input([rows, n], -4.0..4.0)?, |i: usize| i * 389 % n);
    let labels = Vector::from_slice(problem.device, &Vec::from_iter((0..rows).map(|i| label(i) as u32)))?;
    problem.expect::<f32>(|| {
        let sums = tabulate(rows, |i| (i * n..(i + 1) * n).map(|k| z.at(k).exp()).sum());
        let slope = |k: usize| (z.at(k).exp() / sums[k / n] - f64::from(label(k / n) == k % n)) / rows as f64;
        vec![vec![total(rows, |i| sums[i].ln() - z.at(i * n + label(i))) / rows as f64], tabulate(z.len(), slope)]
    });
    let both: [Both<Matrix<f32>>; 2] = [&|f, g| automatic(&z, &labels, f, g), &|f, g| by_hand(&z, &labels, f, g)];
    enter(problem, || z.blank(), |f| alone(&z, &labels, f), both)
}

/// The size counts the pairs.
pub fn n_body(problem: &mut Problem) -> Outcome {
    use objectives::n_body::{alone, automatic, by_hand};
    let n = problem.side();
    let (p, mass) = (problem.input([n, 3], -1.0..1.0)?, problem.input([n], 0.5..1.5)?);
    problem.expect::<f32>(|| {
        let gap = |i: usize, j: usize, k: usize| p.at(3 * i + k) - p.at(3 * j + k);
        let distance = |i, j| ((0..3).map(|k| gap(i, j, k).powi(2)).sum::<f64>() + 0.01).sqrt();
        let pull = |i, k| (0..n).map(|j| mass.at(i) * mass.at(j) * gap(i, j, k) / distance(i, j).powi(3)).sum();
        let energy = -0.5 * total(n * n, |k| mass.at(k / n) * mass.at(k % n) / distance(k / n, k % n));
        vec![vec![energy], tabulate(3 * n, |k| pull(k / 3, k % 3))]
    });
    let both: [Both<Matrix<f32>>; 2] = [&|f, g| automatic(&p, &mass, f, g), &|f, g| by_hand(&p, &mass, f, g)];
    enter(problem, || p.blank(), |f| alone(&p, &mass, f), both)
}
