//! Fused functions as candle operations, forwards and backwards, on candle's own memory.
//!
//! Each operation here is one kernel, and so is its gradient. [`bridge`] is the same for them all.

pub mod bridge;

use gpu_fuse::{Array, Matrix, Scalar, Vector};

operation! {
    /// Scales each row to a root mean square of 1, and then by `gain`.
    #[shape(x.shape())]
    pub fn rms_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>, epsilon: f64) -> Matrix<T> {
        x * rsqrt((x * x).mean_keepdim(1) + epsilon as T) * gain
    }
}

operation! {
    /// Gives each row a mean of 0 and a variance of 1, and then applies `gain` and `bias`.
    #[shape(x.shape())]
    pub fn layer_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>, bias: &Vector<T>, epsilon: f64) -> Matrix<T> {
        (x - x.mean_keepdim(1)) * rsqrt(x.var_keepdim(1) + epsilon as T) * gain + bias
    }
}

operation! {
    /// The softmax of each row.
    #[shape(x.shape())]
    pub fn softmax<T: Float>(x: &Matrix<T>) -> Matrix<T> {
        let e = exp(x - stop_gradient(x.max_keepdim(1)));
        e / e.sum_keepdim(1)
    }
}

operation! {
    /// The gated activation `silu(gate) * x`.
    #[shape(x.shape())]
    pub fn swiglu<T: Float>(gate: &Matrix<T>, x: &Matrix<T>) -> Matrix<T> {
        gate * sigmoid(gate) * x
    }
}

operation! {
    /// The mean over the rows of `-ln(softmax(row)[label])`.
    #[shape(())]
    pub fn cross_entropy<T: Float>(logits: &Matrix<T>, labels: &Vector<u32>) -> Scalar<T> {
        mean(logits.logsumexp_axis(1) - logits[[arange(labels.len()), labels]])
    }
}

operation! {
    /// The rotary embedding of `[…, time, width]`, which turns the two halves of each row by that time's angles.
    #[shape(x.shape())]
    pub fn rope<T: Float>(x: &Array<T, 3>, #[constant] cos: &Matrix<T>, #[constant] sin: &Matrix<T>) -> Array<T, 3> {
        let half = x.shape()[2] / 2;
        let (a, b) = (x[[.., .., ..half]], x[[.., .., half..]]);
        concat([a * cos - b * sin, a * sin + b * cos], 2)
    }
}
