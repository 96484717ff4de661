use gpu_fuse::{Float, Matrix, Vector, fuse};

/// Added under the root, so that a row of equal values divides by no zero.
pub const EPSILON: f64 = 1e-5;

#[fuse]
pub fn layer_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>, bias: &Vector<T>, y: &mut Matrix<T>) {
    *y = (x - x.mean_keepdim(1)) * rsqrt(x.var_keepdim(1) + EPSILON as T) * gain + bias;
}

/// With `bf16` or `f16`, the arithmetic is in `f32` and only the result is rounded.
#[fuse]
pub fn rms_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>, y: &mut Matrix<T>) {
    *y = x * rsqrt((x * x).mean_keepdim(1) + EPSILON as T) * gain;
}
