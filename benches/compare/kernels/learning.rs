//! Machine learning, in `f32`: batch norm, attention, a perceptron, and a step of logistic regression.

use super::linear::add_multiple;
use super::{STEPS, dot, number, row};
use crate::common::Outcome;
use crate::problem::{PLAIN, Problem};
use num_traits::Float;

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Array, Matrix, Vector};

    pub fn batch_norm(x: &Array<f32, 4>, y: &mut Array<f32, 4>) {
        *y = (x - x.mean_keepdim([0, 2, 3])) * rsqrt(x.var_keepdim([0, 2, 3]) + 1e-5);
    }

    pub fn attention_weights(q: &Matrix<f32>, k: &Matrix<f32>) -> Matrix<f32> {
        let scores = dot(q, k.t()) * rsqrt(q.shape()[1] as f32);
        let e = exp(scores - scores.max_keepdim(1));
        e / e.sum_keepdim(1)
    }

    pub fn attention(q: &Matrix<f32>, k: &Matrix<f32>, v: &Matrix<f32>, out: &mut Matrix<f32>) {
        *out = dot(attention_weights(q, k), v);
    }

    pub fn gelu(x: &Vector<f32>) -> Vector<f32> {
        0.5 * x * (1.0 + tanh(0.797_884_6 * (x + 0.044715 * x * x * x)))
    }

    pub fn perceptron(up: &Matrix<f32>, down: &Matrix<f32>, x: &Vector<f32>, y: &mut Vector<f32>) {
        *y = x + dot(down, gelu(dot(up, x)));
    }

    pub fn logistic_regression(x: &Matrix<f32>, labels: &Vector<f32>, w: &mut Vector<f32>, steps: usize) {
        for _ in 0..steps {
            let errors = sigmoid(dot(x, w)) - labels;
            *w -= 0.5 * dot(errors, x) / labels.len() as f32;
        }
    }
}

pub const CHANNELS: usize = 8;

fn plain_batch_norm<T: Float>([x, y]: [&mut [T]; 2], plane: usize) {
    let count = number::<T>((x.len() / CHANNELS) as f64);
    for channel in 0..CHANNELS {
        let planes = || x.chunks_exact(plane).skip(channel).step_by(CHANNELS);
        let total = |term: &dyn Fn(&[T]) -> T| planes().fold(T::zero(), |sum, plane| sum + term(plane)) / count;
        let mean = total(&|plane| plane.iter().fold(T::zero(), |sum, &x| sum + x));
        let variance = total(&|plane| plane.iter().fold(T::zero(), |sum, &x| sum + (x - mean) * (x - mean)));
        let scale = (variance + number(1e-5)).sqrt().recip();
        for (y, x) in y.chunks_exact_mut(plane).skip(channel).step_by(CHANNELS).zip(planes()) {
            y.iter_mut().zip(x).for_each(|(y, &x)| *y = (x - mean) * scale);
        }
    }
}

pub fn batch_norm(problem: &mut Problem) -> Outcome {
    let side = problem.side().div_ceil(8);
    let (shape, plane) = ([8, CHANNELS, side, side], side * side);
    let mut state = problem.state::<f32, 2>([(64 * plane, -1.0..3.0), (64 * plane, 0.0..1.0)])?;
    state.expect(|arrays| plain_batch_norm(arrays, plane)).on_host(PLAIN, |arrays| plain_batch_norm(arrays, plane));
    state.fused(|[x, y]| fused::batch_norm(&x.reshape(shape)?, &mut y.reshape_mut(shape)?));
    Ok(())
}

pub const HEAD: usize = 48;

pub fn plain_attention<T: Float>([q, k, v, out]: [&mut [T]; 4]) {
    let scale = number::<T>(HEAD as f64).sqrt().recip();
    for (q, out) in q.chunks_exact(HEAD).zip(out.chunks_exact_mut(HEAD)) {
        let mut weights: Vec<_> = k.chunks_exact(HEAD).map(|k| dot(q, k) * scale).collect();
        let most = weights.iter().copied().fold(T::neg_infinity(), T::max);
        weights.iter_mut().for_each(|weight| *weight = (*weight - most).exp());
        let total = weights.iter().fold(T::zero(), |sum, &weight| sum + weight);
        out.fill(T::zero());
        weights.iter().zip(v.chunks_exact(HEAD)).for_each(|(&weight, v)| add_multiple(out, weight / total, v));
    }
}

/// The size counts the scores.
pub fn attention(problem: &mut Problem) -> Outcome {
    let shape = [problem.side(), HEAD];
    let mut state = problem.state::<f32, 4>([(); 4].map(|()| (shape[0] * HEAD, -1.0..1.0)))?;
    state.expect(plain_attention).on_host(PLAIN, plain_attention).fused(|[q, k, v, out]| {
        fused::attention(&q.reshape(shape)?, &k.reshape(shape)?, &v.reshape(shape)?, &mut out.reshape_mut(shape)?)
    });
    Ok(())
}

pub fn gelu<T: Float>(x: T) -> T {
    number::<T>(0.5) * x * (T::one() + (number::<T>(0.797_884_6) * (x + number::<T>(0.044715) * x * x * x)).tanh())
}

fn plain_perceptron<T: Float>([up, down, x, y]: [&mut [T]; 4]) {
    let hidden: Vec<_> = up.chunks_exact(x.len()).map(|row| gelu(dot(row, x))).collect();
    (0..x.len()).for_each(|i| y[i] = x[i] + dot(row(down, hidden.len(), i), &hidden));
}

pub fn perceptron(problem: &mut Problem) -> Outcome {
    let (n, hidden) = (problem.side() / 2, problem.side() * 2);
    let mut state = problem.state::<f32, 4>([n * hidden, n * hidden, n, n].map(|len| (len, -0.2..0.2)))?;
    state.expect(plain_perceptron).on_host(PLAIN, plain_perceptron);
    state.fused(|[up, down, x, y]| fused::perceptron(&up.reshape([hidden, n])?, &down.reshape([n, hidden])?, x, y));
    Ok(())
}

fn plain_regression<T: Float>([x, labels, w]: [&mut [T]; 3]) {
    for _ in 0..STEPS {
        let mut slope = vec![T::zero(); w.len()];
        for (sample, &label) in x.chunks_exact(w.len()).zip(&*labels) {
            add_multiple(&mut slope, (T::one() + (-dot(sample, w)).exp()).recip() - label, sample);
        }
        add_multiple(w, number(-0.5 / labels.len() as f64), &slope);
    }
}

pub fn logistic_regression(problem: &mut Problem) -> Outcome {
    let features = 20;
    let n = problem.size.div_ceil(features);
    let mut state = problem.state::<f32, 3>([(n * features, -1.0..1.0), (n, 0.0..1.0), (features, -1.0..1.0)])?;
    state.expect(plain_regression).on_host(PLAIN, plain_regression);
    state.fused(|[x, labels, w]| fused::logistic_regression(&x.reshape([n, features])?, labels, w, STEPS));
    Ok(())
}
