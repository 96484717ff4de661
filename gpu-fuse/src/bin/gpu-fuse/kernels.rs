//! The fused functions that `check` and `tune` run. Each overwrites its last array.

use gpu_fuse::{Float, Matrix, Scalar, Vector, bf16, fuse};

/// The iterations of a loop. With three, a loop passes each of its barriers again on both sets of slots.
pub const STEPS: usize = 3;

#[fuse]
pub fn map(a: &Vector<f32>, b: &Vector<f32>, y: &mut Vector<f32>) {
    *y = 0.5 * a + b;
}

#[fuse]
pub fn project(a: &Vector<f32>, b: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>, y: &mut Vector<f32>) {
    *y = dot(a, b) * c + d;
}

#[fuse]
pub fn total(x: &Vector<f32>, y: &mut Scalar<f32>) {
    *y = sum(x);
}

#[fuse]
pub fn by_trace(m: &Matrix<f32>, y: &mut Matrix<f32>) {
    *y = trace(m) * m;
}

#[fuse]
pub fn softmax(x: &Vector<f32>, y: &mut Vector<f32>) {
    let e = exp(x - max(x));
    *y = e / sum(e);
}

#[fuse]
pub fn row_softmax<T: Float>(x: &Matrix<T>, y: &mut Matrix<T>) {
    let e = exp(x - x.max_keepdim(1));
    *y = e / e.sum_keepdim(1);
}

#[fuse]
pub fn rms_norm(x: &Matrix<bf16>, gain: &Vector<bf16>, y: &mut Matrix<bf16>) {
    *y = x * rsqrt((x * x).mean_keepdim(1)) * gain;
}

#[fuse]
pub fn column_sums(m: &Matrix<f32>, y: &mut Vector<f32>) {
    *y = m.sum_axis(0);
}

#[fuse]
pub fn matrix_times_vector(m: &Matrix<f32>, x: &Vector<f32>, y: &mut Vector<f32>) {
    *y = dot(m, x);
}

#[fuse]
pub fn transpose(m: &Matrix<f32>, y: &mut Matrix<f32>) {
    *y = m.t();
}

#[fuse]
pub fn running_sum(x: &Vector<f32>, y: &mut Vector<f32>) {
    *y = cumsum(x);
}

#[fuse]
pub fn running_sums_of_columns(m: &Matrix<f32>, y: &mut Matrix<f32>) {
    *y = m.cumsum_axis(0);
}

#[fuse]
pub fn matrix_times_matrix(a: &Matrix<f32>, b: &Matrix<f32>, y: &mut Matrix<f32>) {
    *y = dot(a, b);
}

#[fuse]
pub fn scatter(x: &Vector<f32>, at: &Vector<u32>, y: &mut Vector<f32>) {
    *y = 0.0;
    y[at] += x;
}

#[fuse]
pub fn sorted(x: &Vector<f32>, y: &mut Vector<f32>) {
    *y = sort(x);
}

/// The first steps of an elimination, with a remainder that keeps the values small.
#[fuse]
pub fn eliminate(start: &Matrix<f32>, m: &mut Matrix<f32>) {
    *m = start;
    for k in 0..STEPS.min(m.shape()[0]) {
        m[[k + 1.., k + 1..]] -= outer(m[[k + 1.., k]], m[[k, k + 1..]]) % 7.0;
    }
}

#[fuse]
pub fn segments(x: &Vector<f32>, offsets: &Vector<u32>, y: &mut Vector<f32>) {
    *y = segment_sum(x, offsets);
}

/// Each step reads what other blocks wrote in the step before, and a scalar that they all helped to find.
#[fuse]
pub fn relax(start: &Matrix<f32>, u: &mut Matrix<f32>) {
    *u = start;
    for _ in 0..STEPS {
        let next = 0.25 * (u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]);
        u[[1..-1, 1..-1]] = next + max(abs(next));
    }
}

/// The remainder keeps every value a small whole number, while each still depends on all of the sums before it.
#[fuse]
pub fn stir(start: &Vector<f64>, steps: usize, x: &mut Vector<f64>) {
    *x = start;
    for _ in 0..steps {
        *x = sum(x).rem_euclid(1009.0) - x;
    }
}

#[fuse]
pub fn gather(x: &Vector<f32>, at: &Vector<u32>, y: &mut Vector<f32>) {
    *y = x[at];
}
