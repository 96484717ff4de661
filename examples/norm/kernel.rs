use gpu_fuse::{Float, Matrix, Vector, bf16, fuse};

pub const EPSILON: f64 = 1e-5;

#[fuse]
pub fn layer_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>, bias: &Vector<T>, epsilon: f64) -> Matrix<T> {
    (x - x.mean_keepdim(1)) * rsqrt(x.var_keepdim(1) + epsilon as T) * gain + bias
}

/// With `bf16` or `f16`, the arithmetic is in `f32` and only the result is rounded.
#[fuse]
pub fn rms_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>, epsilon: f64) -> Matrix<T> {
    x * rsqrt((x * x).mean_keepdim(1) + epsilon as T) * gain
}

#[fuse]
pub fn to_bf16(x: &Matrix<f32>, gain: &Vector<f32>) -> (Matrix<bf16>, Vector<bf16>) {
    (x as bf16, gain as bf16)
}
