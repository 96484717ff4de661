//! Each operation beside candle's own, for the tests and the benchmark.

use candle_core::{D, DType, Device, Result, Tensor, Var};
use candle_fused as fused;
use candle_nn::{loss, ops};

const EPSILON: f32 = 1e-5;

/// Takes the tensors that have gradients, and a label for each row.
pub type Function = fn(&[Tensor], &Tensor) -> Result<Tensor>;

pub struct Case {
    pub name: &'static str,
    /// How many of its tensors have every row, and how many more have one.
    tensors: (usize, usize),
    pub fused: Function,
    /// In candle's ordinary operations, which have gradients.
    pub composed: Function,
    /// candle's kernel for the whole operation, if it has one. None of these has a gradient.
    pub built_in: Option<Function>,
}

pub const CASES: [Case; 5] = [
    Case {
        name: "rms_norm",
        tensors: (1, 1),
        fused: |x, _| fused::rms_norm(&x[0], &x[1], EPSILON.into()),
        composed: |x, _| ops::rms_norm_slow(&x[0], &x[1], EPSILON),
        built_in: Some(|x, _| ops::rms_norm(&x[0], &x[1], EPSILON)),
    },
    Case {
        name: "layer_norm",
        tensors: (1, 2),
        fused: |x, _| fused::layer_norm(&x[0], &x[1], &x[2], EPSILON.into()),
        composed: |x, _| ops::layer_norm_slow(&x[0], &x[1], &x[2], EPSILON),
        built_in: Some(|x, _| ops::layer_norm(&x[0], &x[1], &x[2], EPSILON)),
    },
    Case {
        name: "softmax",
        tensors: (1, 0),
        fused: |x, _| fused::softmax(&x[0]),
        composed: |x, _| ops::softmax(&x[0], D::Minus1),
        built_in: Some(|x, _| ops::softmax_last_dim(&x[0])),
    },
    Case {
        name: "swiglu",
        tensors: (2, 0),
        fused: |x, _| fused::swiglu(&x[0], &x[1]),
        composed: |x, _| x[0].silu()? * &x[1],
        built_in: None,
    },
    Case {
        name: "cross_entropy",
        tensors: (1, 0),
        fused: |x, labels| fused::cross_entropy(&x[0], labels),
        composed: |x, labels| {
            let rows = x[0].reshape((labels.elem_count(), ()))?;
            loss::cross_entropy(&rows, &labels.flatten_all()?)
        },
        built_in: None,
    },
];

impl Case {
    /// The tensors, in `f64` on the CPU, and the labels.
    pub fn arguments(&self, shape: &[usize]) -> Result<(Vec<Tensor>, Tensor)> {
        let ((rows, width), (whole, single)) = (shape.split_at(shape.len() - 1), self.tensors);
        let tensors = (0..whole + single).map(|k| values(if k < whole { shape } else { width }, k));
        let labels = (0..rows.iter().product()).map(|row: usize| (row * 7 % width[0]) as u32);
        Ok((tensors.collect::<Result<_>>()?, Tensor::from_iter(labels, &Device::Cpu)?.reshape(rows)?))
    }
}

/// Repeatable `f64` values from -2 to 2, which every float type holds exactly.
pub fn values(shape: &[usize], seed: usize) -> Result<Tensor> {
    let value = |i: usize| (128.0 * ((i * i % 1009 + 31 * seed + 1) as f64).sin()).round() / 64.0;
    Tensor::from_iter((0..shape.iter().product()).map(value), &Device::Cpu)?.reshape(shape)
}

/// The tensors as variables of that type, on that device.
pub fn variables(tensors: &[Tensor], dtype: DType, device: &Device) -> Result<Vec<Tensor>> {
    tensors.iter().map(|x| Ok(Var::from_tensor(&x.to_dtype(dtype)?.to_device(device)?)?.into_inner())).collect()
}

/// The largest difference, over the largest expected value.
pub fn error(actual: &Tensor, expected: &Tensor) -> Result<f64> {
    assert_eq!(actual.shape(), expected.shape());
    let on_host = |x: &Tensor| x.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()?.to_vec1::<f64>();
    let (actual, expected) = (on_host(actual)?, on_host(expected)?);
    let scale = expected.iter().fold(f64::MIN_POSITIVE, |scale, x| x.abs().max(scale));
    // `total_cmp` puts NaN above every number.
    Ok(actual.iter().zip(expected).map(|(a, e)| (a - e).abs() / scale).max_by(f64::total_cmp).unwrap_or(0.0))
}

/// The CPU, and with the feature `cuda` a GPU.
pub fn devices() -> Result<Vec<Device>> {
    [Ok(Device::Cpu)].into_iter().chain(cfg!(feature = "cuda").then(|| Device::new_cuda(0))).collect()
}
