//! The unfused baseline: an eager array library, with a kernel for each operation and its results from a pool.
//! The kernels come from `#[fuse]` too, so they are as well tuned as those that they are compared with.

use gpu_fuse::{Array, Float, Matrix, Vector, fuse};
use std::f32::consts::FRAC_1_SQRT_2;

/// Makes each line a fused function, in which `T` is any float. It keeps this file a table, which rustfmt would not.
macro_rules! operations {
    ($($name:ident $(<$element:ident>)? ($($parameter:tt)*) $(-> [$($result:tt)*])? $body:block)*) => {
        $(#[fuse] pub fn $name $(<$element: Float>)? ($($parameter)*) $(-> $($result)*)? $body)*
    };
}

operations! {
    // To a scalar, which goes through the host.
    inner<T>(a: &Vector<T>, b: &Vector<T>) -> [T] { dot(a, b) }
    total(x: &Vector<f32>) -> [f32] { sum(x) }
    absolute_total(x: &Vector<f64>) -> [f64] { sum(abs(x)) }
    largest(x: &Vector<f32>) -> [f32] { max(x) }
    length(x: &Vector<f32>) -> [f32] { norm(x) }
    diagonal_total(m: &Matrix<f32>) -> [f32] { trace(m) }
    distance(a: &Matrix<f32>, b: &Matrix<f32>) -> [f32] { max(abs(a - b)) }

    // Vectors to a vector.
    scale<T>(x: &Vector<T>, s: T) -> [Vector<T>] { x * s }
    shift<T>(x: &Vector<T>, s: T) -> [Vector<T>] { x + s }
    plus(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a + b }
    minus<T>(a: &Vector<T>, b: &Vector<T>) -> [Vector<T>] { a - b }
    times(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a * b }
    over(a: &Vector<f32>, b: &Vector<f32>) -> [Vector<f32>] { a / b }
    axpy<T>(s: T, x: &Vector<T>, y: &Vector<T>) -> [Vector<T>] { s * x + y }
    axpby(a: f32, x: &Vector<f32>, b: f32, y: &mut Vector<f32>) { *y = a * x + b * y; }
    root<T>(x: &Vector<T>) -> [Vector<T>] { sqrt(x) }
    root_plus(x: &Vector<f32>, factor: f32, s: f32) -> [Vector<f32>] { sqrt(x * factor) + s }
    exponential(x: &Vector<f32>) -> [Vector<f32>] { exp(x) }
    logarithm(x: &Vector<f32>) -> [Vector<f32>] { ln(x) }
    normal(x: &Vector<f32>) -> [Vector<f32>] { 0.5 + 0.5 * erf(x * FRAC_1_SQRT_2) }
    running_total(x: &Vector<f32>) -> [Vector<f32>] { cumsum(x) }

    // A matrix to a vector.
    row_largest<T>(m: &Matrix<T>) -> [Vector<T>] { m.max_axis(1) }
    row_least(m: &Matrix<f32>) -> [Vector<f32>] { m.min_axis(1) }
    row_argmin(m: &Matrix<f32>) -> [Vector<usize>] { m.argmin_axis(1) }
    row_total<T>(m: &Matrix<T>) -> [Vector<T>] { m.sum_axis(1) }
    row_mean<T>(m: &Matrix<T>) -> [Vector<T>] { m.mean_axis(1) }
    row_variance<T>(m: &Matrix<T>) -> [Vector<T>] { m.var_axis(1) }
    take(flat: &Vector<f32>, width: usize, at: &Vector<usize>) -> [Vector<f32>] { flat[arange(at.len()) * width + at] }
    matrix_vector(m: &Matrix<f32>, x: &Vector<f32>) -> [Vector<f32>] { dot(m, x) }
    vector_matrix(x: &Vector<f32>, m: &Matrix<f32>) -> [Vector<f32>] { dot(x, m) }
    sparse_times<T>(values: &Vector<T>, at: &Vector<i32>, offsets: &Vector<i32>, x: &Vector<T>) -> [Vector<T>] {
        segment_sum(values * x[at], offsets)
    }

    // A matrix to a matrix.
    exponentials<T>(m: &Matrix<T>) -> [Matrix<T>] { exp(m) }
    squares<T>(m: &Matrix<T>) -> [Matrix<T>] { m * m }
    inverse_cube_of_root(m: &Matrix<f32>, s: f32) -> [Matrix<f32>] { let r = rsqrt(m + s); r * r * r }
    minus_column<T>(m: &Matrix<T>, x: &Vector<T>) -> [Matrix<T>] { m - x.insert_axis(1) }
    over_column<T>(m: &Matrix<T>, x: &Vector<T>) -> [Matrix<T>] { m / x.insert_axis(1) }
    times_row<T>(m: &Matrix<T>, x: &Vector<T>) -> [Matrix<T>] { m * x }
    plus_row<T>(m: &Matrix<T>, x: &Vector<T>) -> [Matrix<T>] { m + x }
    minus_one_hot(m: &Matrix<f32>, at: &Vector<usize>, factor: f32) -> [Matrix<f32>] {
        factor * if arange(m.shape()[1]) == at.insert_axis(1) { m - 1.0 } else { m }
    }
    relax(u: &Matrix<f32>, next: &mut Matrix<f32>) {
        next[[1..-1, 1..-1]] = 0.25 * (u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]);
    }

    // All pairs of rows.
    differences(a: &Matrix<f32>, b: &Matrix<f32>) -> [Array<f32, 3>] { b - a.insert_axis(1) }
    squared_lengths(d: &Array<f32, 3>) -> [Matrix<f32>] { (d * d).sum_axis(2) }
    weighted_sums(d: &Array<f32, 3>, w: &Matrix<f32>) -> [Matrix<f32>] { (d * w.insert_axis(2)).sum_axis(1) }
}
