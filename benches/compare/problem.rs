//! The work: its shapes, inputs, constants and least traffic.

use crate::Result;
use crate::real::{Precision, Real};
use crate::tasks::{Task, Work};
use gpu_fuse::{Array, Device, Vector, bf16};
use ndarray::NdFloat;
use rayon::prelude::*;
use serde_json::{Value, json};
use std::iter::Sum;
use std::path::Path;

pub const SMALLEST: usize = 100;
pub const EPSILON: f32 = 1e-5;
pub const BETA1: f32 = 0.9;
pub const BETA2: f32 = 0.999;
/// Large, so that a wrong update shows in the parameters.
pub const LEARNING_RATE: f32 = 0.1;
pub const INTEREST: f32 = 0.02;
pub const VOLATILITY: f32 = 0.3;
/// The drift of the log price in Black-Scholes' `d1`.
pub const DRIFT: f32 = INTEREST + 0.5 * VOLATILITY * VOLATILITY;
/// No residual is below this, so that every contender runs every step, and its convergence test.
pub const CONVERGED: f32 = 0.0;

/// Inputs repeat after this many elements, so that gigabytes are quick to make. A prime lines up with no row or tile.
const PERIOD: usize = 65521;
/// The Python peers are checked at this many elements at most.
const SAMPLES: usize = 1 << 17;
/// An array larger than this does not stay on the chip between two sweeps.
const ON_CHIP_BYTES: usize = 32 << 20;

fn converted<T: Real>(values: &[f32]) -> Vec<T> {
    values.iter().map(|&x| T::of(x)).collect()
}

pub struct Input {
    pub shape: Vec<usize>,
    period: Vec<f32>,
}

impl Input {
    fn uniform(seed: usize, shape: &[usize], low: f32, high: f32, precision: Precision) -> Self {
        let hash = |index: usize| {
            let mix = |bits: u64| (bits ^ (bits >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            (mix(mix(mix((seed * PERIOD + index) as u64 + 1))) >> 40) as f32 / (1 << 24) as f32
        };
        // The reference must see the values that the contenders do.
        let round = |x| if precision == Precision::Bf16 { bf16::of(x).into() } else { x };
        let period = (0..PERIOD.min(shape.iter().product())).map(|index| round(low + (high - low) * hash(index)));
        Input { shape: shape.into(), period: period.collect() }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn at(&self, index: usize) -> f64 {
        self.period[index % PERIOD].into()
    }

    pub fn to_vec<T: Real>(&self) -> Vec<T> {
        let (period, mut values) = (converted(&self.period), vec![T::default(); self.len()]);
        values.par_chunks_mut(PERIOD).for_each(|chunk| chunk.copy_from_slice(&period[..chunk.len()]));
        values
    }

    pub fn on<T: Real, const R: usize>(&self, device: &Device) -> Result<Array<T, R>> {
        Ok(Array::from_shape(device, <[usize; R]>::try_from(&self.shape[..])?, &self.to_vec())?)
    }

    pub fn ndarray<T: Real, D: ndarray::Dimension>(&self) -> Result<ndarray::Array<T, D>> {
        Ok(ndarray::Array::from_shape_vec(self.shape.clone(), self.to_vec())?.into_dimensionality()?)
    }
}

/// A sparse matrix in compressed rows.
#[derive(Default)]
pub struct Csr<T = f32> {
    pub values: Vec<T>,
    pub columns: Vec<i32>,
    pub offsets: Vec<i32>,
}

impl Csr {
    /// The five-point Laplacian of a square grid.
    fn poisson(side: usize) -> Self {
        let mut matrix = Csr { offsets: vec![0], ..Csr::default() };
        let side = side as i32;
        for row in 0..side * side {
            let (i, j) = (row / side, row % side);
            for (step, inside) in [(-side, i > 0), (-1, j > 0), (0, true), (1, j + 1 < side), (side, i + 1 < side)] {
                if inside {
                    matrix.values.push(if step == 0 { 4.0 } else { -1.0 });
                    matrix.columns.push(row + step);
                }
            }
            matrix.offsets.push(matrix.columns.len() as i32);
        }
        matrix
    }

    pub fn converted<T: Real>(&self) -> Csr<T> {
        Csr { values: converted(&self.values), columns: self.columns.clone(), offsets: self.offsets.clone() }
    }

    pub fn on<T: Real>(&self, device: &Device) -> Result<(Vector<T>, Vector<i32>, Vector<i32>)> {
        let indices = |indices| Vector::from_slice(device, indices);
        Ok((Vector::from_slice(device, &converted(&self.values))?, indices(&self.columns)?, indices(&self.offsets)?))
    }
}

impl<T: NdFloat + Sum> Csr<T> {
    pub fn row(&self, row: usize) -> impl Iterator<Item = (T, usize)> {
        let entries = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        self.values[entries.clone()].iter().zip(&self.columns[entries]).map(|(&value, &at)| (value, at as usize))
    }

    pub fn row_times(&self, row: usize, x: &[T]) -> T {
        self.row(row).map(|(value, column)| value * x[column]).sum()
    }
}

pub struct Problem {
    pub task: Task,
    size: usize,
    /// In the order of the fused function's parameters.
    pub inputs: Vec<Input>,
    /// Empty, but for CG.
    pub matrix: Csr,
    /// The shape of the answer.
    pub shape: Vec<usize>,
    /// The iterations in one call.
    pub steps: usize,
}

impl Problem {
    pub fn new(task: Task, size: usize) -> Self {
        let (work, side) = (task.work, (size as f64).sqrt().round() as usize);
        let width = task.width.unwrap_or(match size {
            ..10_000 => 100,
            10_000..0x10_0000 => 1000,
            _ => 1024,
        });
        let (vector, rows, row, square) = (&[size][..], &[size / width, width][..], &[width][..], &[side, side][..]);
        let (unknowns, edge) = (&[side * side][..], &[side][..]);
        let (unit, signed) = (|shape| (shape, 0.0, 1.0), |shape| (shape, -1.0, 1.0));
        // `d` is as large as the product, so that a wrong answer cannot hide behind either.
        let addend = |terms: usize| (vector, -0.25 * terms as f32, 0.25 * terms as f32);
        let (shape, inputs) = match work {
            Work::Dot => (vector, vec![unit(vector), unit(vector), signed(vector), addend(size)]),
            Work::Sum => (vector, vec![unit(vector), signed(vector), addend(size)]),
            Work::Trace => (vector, vec![unit(square), signed(vector), addend(side)]),
            Work::Softmax | Work::Cumsum => (vector, vec![signed(vector)]),
            Work::RowSoftmax => (rows, vec![(rows, -4.0, 4.0)]),
            Work::LayerNorm => (rows, vec![(rows, -1.0, 3.0), (row, 0.5, 1.5), signed(row)]),
            Work::RmsNorm => (rows, vec![(rows, -1.0, 3.0), (row, 0.5, 1.5)]),
            Work::Adam => (vector, vec![signed(vector), signed(vector), (vector, 0.1, 1.0), signed(vector)]),
            Work::BlackScholes => (vector, vec![(vector, 10.0, 50.0), (vector, 10.0, 50.0), (vector, 0.25, 5.0)]),
            Work::Cg => (unknowns, vec![signed(unknowns)]),
            Work::Heat => (square, vec![unit(square)]),
            Work::MatrixVector => (edge, vec![signed(square), signed(edge)]),
            Work::VectorMatrix => (edge, vec![signed(edge), signed(square)]),
        };
        let input = |(seed, (shape, low, high))| Input::uniform(seed, shape, low, high, task.precision);
        Problem {
            task,
            size,
            inputs: inputs.into_iter().enumerate().map(input).collect(),
            matrix: if work == Work::Cg { Csr::poisson(side) } else { Csr::default() },
            shape: shape.into(),
            steps: match work {
                Work::Cg | Work::Heat if size <= 1 << 20 => 40,
                Work::Cg | Work::Heat => 4,
                _ => 1,
            },
        }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The fewest bytes that a step can read and write.
    pub fn traffic(&self) -> usize {
        let element = self.task.precision.bytes();
        let array = element * self.len();
        match self.task.work {
            Work::Dot => 5 * array,
            Work::Sum | Work::BlackScholes => 4 * array,
            Work::Trace => 3 * array,
            Work::Softmax if array > ON_CHIP_BYTES => 3 * array,
            Work::Softmax | Work::RowSoftmax | Work::LayerNorm | Work::RmsNorm | Work::Heat | Work::Cumsum => 2 * array,
            Work::MatrixVector | Work::VectorMatrix => (self.len() + 2) * array,
            Work::Adam => 7 * array,
            // The offsets, and three sweeps: `q` from `p`; `r` from `r, q`; `x, p` from `x, p, r`.
            Work::Cg => (element + 4) * self.matrix.values.len() + 4 * self.len() + (2 + 3 + 5) * array,
        }
    }

    pub fn describe(&self) -> Value {
        json!({
            "work": self.task.name, "size": self.size, "shape": self.shape, "steps": self.steps,
            "traffic": self.traffic() * self.steps, "memory_bound": self.task.work != Work::BlackScholes,
        })
    }

    /// Writes the arrays as raw files, and describes them. A file shorter than its shape repeats.
    pub fn export(&self, directory: &Path, expected: &[f64]) -> Result<Value> {
        let (mut files, precision) = (0.., self.task.precision);
        let mut save = |[stored, dtype]: [&str; 2], shape: &[usize], bytes: Vec<u8>| -> Result<Value> {
            let path = directory.join(format!("{}-{}-{}", self.task.name, self.size, files.next().unwrap_or(0)));
            std::fs::write(&path, bytes)?;
            Ok(json!({ "path": path.to_str(), "stored": stored, "dtype": dtype, "shape": shape }))
        };
        // NumPy reads no `bf16`, and every input is exact in `f32`.
        let (floats, mut inputs) = (["float32", precision.name()], Vec::new());
        if self.task.work == Work::Cg {
            let Csr { values, columns, offsets } = &self.matrix;
            inputs.push(save(floats, &[values.len()], values.iter().flat_map(|x| x.to_ne_bytes()).collect())?);
            for indices in [columns, offsets] {
                let bytes = indices.iter().flat_map(|x| x.to_ne_bytes()).collect();
                inputs.push(save(["int32"; 2], &[indices.len()], bytes)?);
            }
        }
        for input in &self.inputs {
            inputs.push(save(floats, &input.shape, input.period.iter().flat_map(|x| x.to_ne_bytes()).collect())?);
        }
        // An odd stride visits every column.
        let stride = (expected.len() / SAMPLES) | 1;
        let samples = expected.iter().step_by(stride);
        let constants = json!({
            "epsilon": EPSILON, "beta1": BETA1, "beta2": BETA2, "learning_rate": LEARNING_RATE,
            "interest": INTEREST, "volatility": VOLATILITY, "drift": DRIFT, "converged": CONVERGED,
        });
        Ok(json!({
            "formula": self.task.work.formula(), "dtype": precision.name(), "tolerance": precision.tolerance(),
            "inputs": inputs, "constants": constants, "stride": stride,
            "expected": save(["float64"; 2], &[samples.len()], samples.flat_map(|x| x.to_ne_bytes()).collect())?,
        }))
    }
}
