//! The types of element that the work comes in.

use gpu_fuse::{Float, bf16};

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Bf16,
    F32,
    F64,
}

impl Precision {
    /// As the Python libraries have it.
    pub fn name(self) -> &'static str {
        ["bfloat16", "float32", "float64"][self as usize]
    }

    pub fn bytes(self) -> usize {
        [2, 4, 8][self as usize]
    }

    /// The largest error allowed, as a share of the largest element.
    pub fn tolerance(self) -> f64 {
        match self {
            // Unfused code rounds after each of its operations.
            Precision::Bf16 => 1.0 / 64.0,
            // The peers keep running sums.
            Precision::F32 => 1e-3,
            // A peer that falls back to `f32` must fail.
            Precision::F64 => 1e-10,
        }
    }
}

pub trait Real: Float + Into<f64> {
    /// The nearest value.
    fn of(x: f32) -> Self;
}

impl Real for bf16 {
    fn of(x: f32) -> Self {
        bf16::from_f32(x)
    }
}

impl Real for f32 {
    fn of(x: f32) -> Self {
        x
    }
}

impl Real for f64 {
    fn of(x: f32) -> Self {
        x.into()
    }
}
