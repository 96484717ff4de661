//! Work that fusing could repeat, or do although it is not needed.

use crate::common::Outcome;
use crate::kernels::learning::{self, HEAD};
use crate::kernels::particles::{self, plain_product};
use crate::kernels::{dot, number};
use crate::problem::{CHEAP, PLAIN, Problem, UNFUSED};
use num_traits::Float;

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Matrix, Vector};

    pub fn product_with_gelu(w: &Matrix<f32>, x: &Vector<f32>, y: &mut Vector<f32>) {
        *y = dot(w, 0.5 * x * (1.0 + tanh(0.797_884_6 * (x + 0.044715 * x * x * x))));
    }

    pub fn matrix_vector(w: &Matrix<f32>, x: &Vector<f32>, y: &mut Vector<f32>) {
        *y = dot(w, x);
    }

    pub fn product(a: &Matrix<f32>, b: &Matrix<f32>) -> Matrix<f32> {
        dot(a, b)
    }

    pub fn triple_product(a: &Matrix<f32>, b: &Matrix<f32>, c: &Matrix<f32>, out: &mut Matrix<f32>) {
        *out = product(product(a, b), c);
    }

    pub fn oscillators(gains: &Vector<f32>, phases: &Vector<f32>, out: &mut Matrix<f32>) {
        *out = gains.insert_axis(1) * sin(phases);
    }

    pub fn either(a: &Vector<f32>, y: &mut Vector<f32>, slow: bool) {
        *y = if slow { tan(a) } else { a * 2.0 };
    }

    pub fn doubled(a: &Vector<f32>, y: &mut Vector<f32>) {
        *y = a * 2.0;
    }

    pub fn squared(a: &Vector<f32>, y: &mut Vector<f32>) {
        *y = a.powf(2.0);
    }

    pub fn multiplied(a: &Vector<f32>, y: &mut Vector<f32>) {
        *y = a * a;
    }

    pub fn scale_some(x: &Vector<f64>, y: &mut Vector<f64>) {
        for i in 0..x.len() {
            if x[i] > 0.5 {
                y[i] = x[i] / max(x);
            }
        }
    }
}

pub fn product_with_gelu(problem: &mut Problem) -> Outcome {
    let (rows, n) = (problem.side() * 3 / 5, problem.side() * 8 / 5);
    let mut state = problem.state::<f32, 3>([rows * n, n, rows].map(|len| (len, -1.0..1.0)))?;
    state.expect(|[w, x, y]| {
        let x: Vec<_> = x.iter().map(|&x| learning::gelu(x)).collect();
        y.iter_mut().zip(w.chunks_exact(n)).for_each(|(y, w)| *y = dot(w, &x));
    });
    state.fused(|[w, x, y]| fused::product_with_gelu(&w.reshape([rows, n])?, x, y));
    state.on_device(UNFUSED, |[w, x, y]| fused::matrix_vector(&w.reshape([rows, n])?, &learning::fused::gelu(x)?, y));
    Ok(())
}

pub fn attention(problem: &mut Problem) -> Outcome {
    let shape = [problem.side(), HEAD];
    let mut state = problem.state::<f32, 4>([(); 4].map(|()| (shape[0] * HEAD, -1.0..1.0)))?;
    state.expect(learning::plain_attention).fused(|[q, k, v, out]| {
        let out = &mut out.reshape_mut(shape)?;
        learning::fused::attention(&q.reshape(shape)?, &k.reshape(shape)?, &v.reshape(shape)?, out)
    });
    state.on_device(UNFUSED, |[q, k, v, out]| {
        let weights = learning::fused::attention_weights(&q.reshape(shape)?, &k.reshape(shape)?)?;
        particles::fused::product(&weights, &v.reshape(shape)?, &mut out.reshape_mut(shape)?)
    });
    Ok(())
}

pub fn triple_product(problem: &mut Problem) -> Outcome {
    let shape @ [n, _] = [problem.side(); 2];
    let mut state = problem.state::<f32, 4>([(); 4].map(|()| (n * n, -1.0..1.0)))?;
    state.expect(|[a, b, c, out]| {
        let mut first = vec![0.0; n * n];
        plain_product([a, b, &mut first], n);
        plain_product([&mut first, c, out], n);
    });
    state.fused(|[a, b, c, out]| {
        fused::triple_product(&a.reshape(shape)?, &b.reshape(shape)?, &c.reshape(shape)?, &mut out.reshape_mut(shape)?)
    });
    state.on_device(UNFUSED, |[a, b, c, out]| {
        let first = fused::product(&a.reshape(shape)?, &b.reshape(shape)?)?;
        particles::fused::product(&first, &c.reshape(shape)?, &mut out.reshape_mut(shape)?)
    });
    Ok(())
}

fn plain_oscillators<T: Float>([gains, phases, out]: [&mut [T]; 3]) {
    let sines: Vec<_> = phases.iter().map(|phase| phase.sin()).collect();
    for (out, &gain) in out.chunks_exact_mut(sines.len()).zip(&*gains) {
        out.iter_mut().zip(&sines).for_each(|(out, &sine)| *out = gain * sine);
    }
}

pub fn oscillators(problem: &mut Problem) -> Outcome {
    let shape @ [rows, n] = [problem.side() * 5 / 4, problem.side() * 4 / 5];
    let mut state = problem.state::<f32, 3>([rows, n, rows * n].map(|len| (len, -3.0..3.0)))?;
    state.expect(plain_oscillators).on_host(PLAIN, plain_oscillators);
    state.fused(|[gains, phases, out]| fused::oscillators(gains, phases, &mut out.reshape_mut(shape)?));
    Ok(())
}

pub fn untaken_side(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let mut state = problem.state::<f32, 2>([(n, -1.0..1.0), (n, 0.0..1.0)])?;
    state.expect(|[a, y]| y.iter_mut().zip(a).for_each(|(y, a)| *y = *a * number::<f64>(2.0)));
    state.fused(|[a, y]| fused::either(a, y, false)).on_device(CHEAP, |[a, y]| fused::doubled(a, y));
    Ok(())
}

pub fn square(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let mut state = problem.state::<f32, 2>([(n, -1.0..1.0), (n, 0.0..1.0)])?;
    state.expect(|[a, y]| y.iter_mut().zip(a).for_each(|(y, a)| *y = a.powi(2)));
    state.fused(|[a, y]| fused::squared(a, y)).on_device(CHEAP, |[a, y]| fused::multiplied(a, y));
    Ok(())
}

pub fn invariant_under_if(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let mut state = problem.state([(n, 0.0..1.0), (n, 0.0..1.0)])?;
    state.plain(|[x, y]| {
        let most = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        y.iter_mut().zip(x).filter(|(_, x)| **x > 0.5).for_each(|(y, x)| *y = *x / most);
    });
    state.fused(|[x, y]| fused::scale_some(x, y));
    Ok(())
}
