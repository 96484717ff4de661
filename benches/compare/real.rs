//! The types of element that the work comes in.

use gpu_fuse::{Float, bf16};

pub trait Real: Float + Into<f64> {
    /// As the Python libraries have it.
    const NAME: &str;
    /// The largest error allowed, as a share of the largest element.
    const TOLERANCE: f64;

    /// The nearest value.
    fn of(x: f32) -> Self;
}

impl Real for bf16 {
    const NAME: &str = "bfloat16";
    /// Unfused code rounds after each of its operations.
    const TOLERANCE: f64 = 1.0 / 64.0;

    fn of(x: f32) -> Self {
        bf16::from_f32(x)
    }
}

impl Real for f32 {
    const NAME: &str = "float32";
    /// The peers keep running sums.
    const TOLERANCE: f64 = 1e-3;

    fn of(x: f32) -> Self {
        x
    }
}

impl Real for f64 {
    const NAME: &str = "float64";
    /// A peer that falls back to `f32` must fail.
    const TOLERANCE: f64 = 1e-10;

    fn of(x: f32) -> Self {
        x.into()
    }
}
