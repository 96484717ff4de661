//! An eager array library: a kernel for each operation, as well tuned as the fused ones.

pub use eager::*;

#[gpu_fuse::fuse]
mod eager {
    use gpu_fuse::{Array, Float, Matrix, Scalar, Vector};

    // Vectors to scalars.

    pub fn dot_on_device(a: &Vector<f32>, b: &Vector<f32>) -> Scalar<f32> {
        dot(a, b)
    }
    pub fn dot_to_host<T: Float>(a: &Vector<T>, b: &Vector<T>) -> T {
        dot(a, b)
    }
    pub fn sum_on_device(a: &Vector<f32>) -> Scalar<f32> {
        sum(a)
    }
    pub fn sum_to_host(a: &Vector<f32>) -> f32 {
        sum(a)
    }
    pub fn norm_on_device(a: &Vector<f32>) -> Scalar<f32> {
        norm(a)
    }
    pub fn norm_to_host(a: &Vector<f64>) -> f64 {
        norm(a)
    }
    pub fn mean_on_device(a: &Vector<f32>) -> Scalar<f32> {
        mean(a)
    }
    pub fn clip_factor(length: &Scalar<f32>, most: f32) -> Scalar<f32> {
        min(most / length, 1.0)
    }

    // Vectors to vectors.

    pub fn times_host(a: &Vector<f32>, s: f32) -> Vector<f32> {
        a * s
    }
    pub fn times_scalar(a: &Vector<f32>, s: &Scalar<f32>) -> Vector<f32> {
        a * s
    }
    pub fn plus(a: &Vector<f32>, b: &Vector<f32>) -> Vector<f32> {
        a + b
    }
    pub fn minus(a: &Vector<f32>, b: &Vector<f32>) -> Vector<f32> {
        a - b
    }
    pub fn times(a: &Vector<f32>, b: &Vector<f32>) -> Vector<f32> {
        a * b
    }
    pub fn over<T: Float>(a: &Vector<T>, b: &Vector<T>) -> Vector<T> {
        a / b
    }
    pub fn logarithm(a: &Vector<f32>) -> Vector<f32> {
        ln(a)
    }
    pub fn root_plus(a: &Vector<f32>, scale: f32, shift: f32) -> Vector<f32> {
        sqrt(a * scale) + shift
    }
    pub fn inverse_root<T: Float>(a: &Vector<T>, shift: f64) -> Vector<T> {
        rsqrt(a + shift as T)
    }
    pub fn axpby<T: Float>(a: T, x: &Vector<T>, b: T, y: &mut Vector<T>) {
        *y = a * x + b * y;
    }
    pub fn sparse_times(
        offsets: &Vector<u32>,
        columns: &Vector<u32>,
        values: &Vector<f64>,
        x: &Vector<f64>,
    ) -> Vector<f64> {
        segment_sum(values * x[columns], offsets)
    }

    // Matrices to a value for each row.

    pub fn row_max(m: &Matrix<f32>) -> Vector<f32> {
        m.max_axis(1)
    }
    pub fn row_min(m: &Matrix<f32>) -> Vector<f32> {
        m.min_axis(1)
    }
    pub fn row_argmin(m: &Matrix<f32>) -> Vector<usize> {
        m.argmin_axis(1)
    }
    pub fn row_sum(m: &Matrix<f32>) -> Vector<f32> {
        m.sum_axis(1)
    }
    pub fn row_mean<T: Float>(m: &Matrix<T>) -> Vector<T> {
        m.mean_axis(1)
    }
    pub fn take(flat: &Vector<f32>, width: usize, columns: &Vector<usize>) -> Vector<f32> {
        flat[arange(columns.len()) * width + columns]
    }

    // Matrices to matrices.

    pub fn exponential(m: &Matrix<f32>) -> Matrix<f32> {
        exp(m)
    }
    pub fn square<T: Float>(m: &Matrix<T>) -> Matrix<T> {
        m * m
    }
    pub fn inverse_cube_of_root(m: &Matrix<f32>, shift: f32) -> Matrix<f32> {
        let r = rsqrt(m + shift);
        r * r * r
    }
    pub fn minus_column(m: &Matrix<f32>, v: &Vector<f32>) -> Matrix<f32> {
        m - v.insert_axis(1)
    }
    pub fn over_column(m: &Matrix<f32>, v: &Vector<f32>) -> Matrix<f32> {
        m / v.insert_axis(1)
    }
    pub fn times_column<T: Float>(m: &Matrix<T>, v: &Vector<T>) -> Matrix<T> {
        m * v.insert_axis(1)
    }
    pub fn times_row<T: Float>(m: &Matrix<T>, v: &Vector<T>) -> Matrix<T> {
        m * v
    }
    pub fn plus_row(m: &Matrix<f32>, v: &Vector<f32>) -> Matrix<f32> {
        m + v
    }
    pub fn minus_one_hot(m: &Matrix<f32>, columns: &Vector<usize>, scale: f32) -> Matrix<f32> {
        scale * if arange(m.shape()[1]) == columns.insert_axis(1) { m - 1.0 } else { m }
    }

    // All pairs of rows.

    pub fn differences(a: &Matrix<f32>, b: &Matrix<f32>) -> Array<f32, 3> {
        b - a.insert_axis(1)
    }
    pub fn squared_lengths(d: &Array<f32, 3>) -> Matrix<f32> {
        (d * d).sum_axis(2)
    }
    pub fn weighted_sums(d: &Array<f32, 3>, w: &Matrix<f32>) -> Matrix<f32> {
        (d * w.insert_axis(2)).sum_axis(1)
    }
}
