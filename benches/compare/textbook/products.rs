//! Products of matrices: large ones, batches of small ones, and a perceptron's two layers.

use crate::check::tabulate;
use crate::common::Outcome;
use crate::cublas;
use crate::kernels::linear::add_multiple;
use crate::kernels::particles::plain_product;
use crate::problem::{FUSED, PLAIN, Problem};
use crate::real::Real;
use num_traits::Float;

#[gpu_fuse::fuse]
mod fused {
    use gpu_fuse::{Array, Float, Matrix, Vector};

    pub fn product<T: Float>(a: &Matrix<T>, b: &Matrix<T>, c: &mut Matrix<T>) {
        *c = dot(a, b);
    }

    pub fn batched(a: &Array<f32, 3>, b: &Array<f32, 3>, c: &mut Array<f32, 3>) {
        *c = matmul(a, b);
    }

    pub fn two_layers(x: &Matrix<f32>, up: &Matrix<f32>, bias: &Vector<f32>, down: &Matrix<f32>, y: &mut Matrix<f32>) {
        *y = dot((dot(x, up) + bias).max(0.0), down);
    }
}

/// The size is the square matrices'.
pub fn large<T: Real>(problem: &mut Problem) -> Outcome {
    let shape @ [n, _] = [problem.side(); 2];
    let (a, b) = (problem.input::<T, 2>(shape, -1.0..1.0)?, problem.input(shape, -1.0..1.0)?);
    problem.expect::<T>(|| {
        let [mut a, mut b, mut c] = [&a, &b, &a].map(|m| tabulate(n * n, |i| m.at(i)));
        plain_product([&mut a, &mut b, &mut c], n);
        vec![c]
    });
    problem.in_place(FUSED, || a.blank(), |c| fused::product(&a, &b, c));
    cublas::matrix_product(problem, &a, &b);
    problem.export::<T>("matrix_product", &[&a, &b], &shape, 1)
}

/// `N` is a constant here, so these loops are unrolled.
fn plain_batch<T: Float, const N: usize>([a, b, c]: [&mut [T]; 3]) {
    for ((a, b), c) in a.chunks_exact(N * N).zip(b.chunks_exact(N * N)).zip(c.chunks_exact_mut(N * N)) {
        for i in 0..N {
            for j in 0..N {
                c[i * N + j] = (0..N).fold(T::zero(), |sum, k| sum + a[i * N + k] * b[k * N + j]);
            }
        }
    }
}

pub fn batched<const N: usize>(problem: &mut Problem) -> Outcome {
    let shape = [problem.size.div_ceil(N * N), N, N];
    let mut state = problem.state::<f32, 3>([(); 3].map(|()| (shape[0] * N * N, -1.0..1.0)))?;
    state.expect(plain_batch::<f64, N>).on_host(PLAIN, plain_batch::<f32, N>);
    state.fused(|[a, b, c]| fused::batched(&a.reshape(shape)?, &b.reshape(shape)?, &mut c.reshape_mut(shape)?));
    Ok(())
}

const FEATURES: usize = 64;
const HIDDEN: usize = 128;
const CLASSES: usize = 10;

fn plain_layers<T: Float>([x, up, bias, down, y]: [&mut [T]; 5]) {
    for (x, y) in x.chunks_exact(FEATURES).zip(y.chunks_exact_mut(CLASSES)) {
        let mut hidden = bias.to_vec();
        x.iter().zip(up.chunks_exact(HIDDEN)).for_each(|(&x, row)| add_multiple(&mut hidden, x, row));
        y.fill(T::zero());
        hidden.iter().zip(down.chunks_exact(CLASSES)).for_each(|(h, row)| add_multiple(y, h.max(T::zero()), row));
    }
}

/// The size counts the elements of the batch.
pub fn two_layers(problem: &mut Problem) -> Outcome {
    let n = problem.size.div_ceil(FEATURES);
    let lengths = [n * FEATURES, FEATURES * HIDDEN, HIDDEN, HIDDEN * CLASSES, n * CLASSES];
    let mut state = problem.state::<f32, 5>(lengths.map(|len| (len, -0.3..0.3)))?;
    state.expect(plain_layers).on_host(PLAIN, plain_layers).fused(|[x, up, bias, down, y]| {
        let (up, down) = (up.reshape([FEATURES, HIDDEN])?, down.reshape([HIDDEN, CLASSES])?);
        fused::two_layers(&x.reshape([n, FEATURES])?, &up, bias, &down, &mut y.reshape_mut([n, CLASSES])?)
    });
    Ok(())
}
