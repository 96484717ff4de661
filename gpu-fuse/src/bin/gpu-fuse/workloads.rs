//! The kernels, with their shapes, inputs and tolerances.
//!
//! Inputs are small whole numbers of either sign, whose sums are exact in any order. So most results must equal the
//! CPU's, and one lost term in millions is seen.

use crate::kernels::{self, STEPS};
use crate::trial::{Trial, Value, prepare};
use gpu_fuse::{Array, Device, Float, Result, Vector, bf16};

pub const EXACT: f64 = 0.0;
/// Both sides compute in `f32` and round once, so they are at most one step of `bf16` apart.
const BF16_STEP: f64 = 1.0 / 128.0;
/// On each side, `exp` may be off by 2.5 ulp above the line and below it, and a pairwise sum by half an ulp a level.
const SOFTMAX_ERROR: f64 = 32.0 * f32::EPSILON as f64;

type Prepared = Result<Box<dyn Trial>>;

#[derive(Clone, Copy)]
enum Form {
    /// A length that no batch divides, so that there is a tail.
    Flat,
    /// Rows of this width, or narrower ones where there would be fewer than four.
    Rows(usize),
    Square,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    /// What a call reads and writes for each element, if nothing stays on the chip from one sweep to the next.
    bytes: usize,
    form: Form,
    build: fn(&Device, [usize; 2]) -> Prepared,
}

impl Workload {
    /// A size is a power of two, near the number of elements.
    pub fn size_for(&self, bytes: usize) -> usize {
        1 << (bytes / self.bytes).ilog2()
    }

    fn shape(&self, size: usize) -> [usize; 2] {
        let width = match self.form {
            Form::Flat => return [1, if size > 8 { size - 3 } else { size }],
            Form::Rows(width) => width.min((size / 4) | (width & 1)).max(1),
            Form::Square => 1 << size.ilog2().div_ceil(2),
        };
        [size / width, width]
    }

    pub fn describe(&self, size: usize) -> String {
        match self.shape(size) {
            [1, len] => format!("{}, {len}", self.name),
            [rows, width] => format!("{}, {rows} x {width}", self.name),
        }
    }

    pub fn traffic(&self, size: usize) -> usize {
        self.bytes * self.shape(size).iter().product::<usize>()
    }

    pub fn prepare(&self, device: &Device, size: usize) -> Prepared {
        (self.build)(device, self.shape(size))
    }
}

fn hash(seed: u64, index: usize) -> usize {
    let mix = |bits: u64| (bits ^ (bits >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(mix(mix((seed << 40) + index as u64 + 1))) >> 32) as usize
}

/// Whole numbers from -8 to 8, and never 0.
pub fn noise<T: Value, const R: usize>(device: &Device, seed: u64, shape: [usize; R]) -> Result<Array<T, R>> {
    let values: [T; 16] = std::array::from_fn(|k| T::of(k as i8 - 8 + i8::from(k >= 8)));
    let data: Vec<_> = (0..shape.iter().product()).map(|index| values[hash(seed, index) % 16]).collect();
    Array::from_shape(device, shape, &data)
}

/// For a kernel of one input.
fn unary<T: Value, const IN: usize, const OUT: usize>(
    device: &Device,
    (input, result, tolerance): ([usize; IN], [usize; OUT], f64),
    kernel: fn(&Array<T, IN>, &mut Array<T, OUT>) -> Result<()>,
) -> Prepared {
    prepare(device, result, tolerance, |device| noise(device, 0, input).map(|x| move |y: &mut _| kernel(&x, y)))
}

fn row_softmax<T: Value + Float>(device: &Device, shape: [usize; 2], tolerance: f64) -> Prepared {
    unary::<T, 2, 2>(device, (shape, shape, tolerance), |x, y| kernels::row_softmax(x, y))
}

pub const MAP: Workload = Workload {
    name: "0.5 * a + b",
    bytes: 12,
    form: Form::Flat,
    build: |device, [_, len]| {
        prepare(device, [len], EXACT, |device| {
            let (a, b) = (noise(device, 0, [len])?, noise(device, 1, [len])?);
            Ok(move |y: &mut Vector<f32>| kernels::map(&a, &b, y))
        })
    },
};

pub const PROJECT: Workload = Workload {
    name: "dot(a, b) * c + d",
    bytes: 20,
    form: Form::Flat,
    build: |device, [_, len]| {
        prepare(device, [len], EXACT, |device| {
            let [a, b, c, d] = [0, 1, 2, 3].map(|seed| noise(device, seed, [len]));
            let (a, b, c, d) = (a?, b?, c?, d?);
            Ok(move |y: &mut Vector<f32>| kernels::project(&a, &b, &c, &d, y))
        })
    },
};

pub const SUM: Workload = Workload {
    name: "sum",
    bytes: 4,
    form: Form::Flat,
    build: |device, [_, len]| unary(device, ([len], [], EXACT), |x, y| kernels::total(x, y)),
};

pub const TRACE: Workload = Workload {
    name: "trace(m) * m",
    bytes: 8,
    form: Form::Square,
    build: |device, [_, side]| unary(device, ([side; 2], [side; 2], EXACT), |m, y| kernels::by_trace(m, y)),
};

pub const SOFTMAX: Workload = Workload {
    name: "softmax of a vector",
    bytes: 12,
    form: Form::Flat,
    build: |device, [_, len]| unary(device, ([len], [len], SOFTMAX_ERROR), |x, y| kernels::softmax(x, y)),
};

/// Softmax along rows of `f32`.
pub const fn rows(width: usize) -> Workload {
    let build = |device: &Device, shape| row_softmax::<f32>(device, shape, SOFTMAX_ERROR);
    Workload { name: "row softmax", bytes: 8, form: Form::Rows(width), build }
}

/// Softmax along rows of `bf16`.
pub const fn half_rows(width: usize) -> Workload {
    let build = |device: &Device, shape| row_softmax::<bf16>(device, shape, BF16_STEP);
    Workload { name: "row softmax in bf16", bytes: 4, form: Form::Rows(width), build }
}

pub const RMS_NORM: Workload = Workload {
    name: "RMSNorm in bf16",
    bytes: 4,
    form: Form::Rows(4096),
    build: |device, shape| {
        prepare(device, shape, BF16_STEP, |device| {
            let (x, gain) = (noise(device, 0, shape)?, noise(device, 1, [shape[1]])?);
            Ok(move |y: &mut Array<bf16, 2>| kernels::rms_norm(&x, &gain, y))
        })
    },
};

/// The sums of the columns of a matrix of this width.
pub const fn columns(width: usize) -> Workload {
    let build = |device: &Device, shape: [usize; 2]| {
        unary(device, (shape, [shape[1]], EXACT), |m, y| kernels::column_sums(m, y))
    };
    Workload { name: "column sums", bytes: 4, form: Form::Rows(width), build }
}

/// A matrix of this width times a vector.
pub const fn product(width: usize) -> Workload {
    let build = |device: &Device, shape: [usize; 2]| {
        prepare(device, [shape[0]], EXACT, |device| {
            let (m, x) = (noise(device, 0, shape)?, noise(device, 1, [shape[1]])?);
            Ok(move |y: &mut Vector<f32>| kernels::matrix_times_vector(&m, &x, y))
        })
    };
    Workload { name: "matrix times vector", bytes: 4, form: Form::Rows(width), build }
}

pub const TRANSPOSE: Workload = Workload {
    name: "transpose",
    bytes: 8,
    form: Form::Square,
    build: |device, [rows, width]| {
        unary(device, ([rows, width], [width, rows], EXACT), |m, y| kernels::transpose(m, y))
    },
};

pub const CUMSUM: Workload = Workload {
    name: "cumsum",
    bytes: 8,
    form: Form::Flat,
    build: |device, [_, len]| unary(device, ([len], [len], EXACT), |x, y| kernels::running_sum(x, y)),
};

pub const COLUMN_SCAN: Workload = Workload {
    name: "cumsum of columns",
    bytes: 8,
    form: Form::Rows(256),
    build: |device, shape| unary(device, (shape, shape, EXACT), |m, y| kernels::running_sums_of_columns(m, y)),
};

pub const MATRICES: Workload = Workload {
    name: "matrix times matrix",
    bytes: 12,
    form: Form::Rows(64),
    build: |device, shape| {
        prepare(device, shape, EXACT, |device| {
            let (a, b) = (noise(device, 0, shape)?, noise(device, 1, [shape[1]; 2])?);
            Ok(move |y: &mut Array<f32, 2>| kernels::matrix_times_matrix(&a, &b, y))
        })
    },
};

pub const SCATTER: Workload = Workload {
    name: "y[indices] += x",
    bytes: 24,
    form: Form::Flat,
    build: |device, [_, len]| {
        let targets = len.isqrt();
        let at = Vec::from_iter((0..len).map(|k| (hash(1, k) % targets) as u32));
        prepare(device, [targets], EXACT, |device| {
            let (x, at) = (noise(device, 0, [len])?, Vector::from_slice(device, &at)?);
            Ok(move |y: &mut Vector<f32>| kernels::scatter(&x, &at, y))
        })
    },
};

pub const SORT: Workload = Workload {
    name: "sort",
    // About twenty merges.
    bytes: 160,
    form: Form::Flat,
    build: |device, [_, len]| unary(device, ([len], [len], EXACT), |x, y| kernels::sorted(x, y)),
};

pub const ELIMINATION: Workload = Workload {
    name: "loop of moving slices",
    bytes: 8 + 8 * STEPS,
    form: Form::Square,
    build: |device, shape| unary(device, (shape, shape, EXACT), |start, m| kernels::eliminate(start, m)),
};

pub const SEGMENTS: Workload = Workload {
    name: "segment_sum",
    bytes: 5,
    form: Form::Flat,
    build: |device, [_, len]| {
        // Segments are short or empty, but for the last, which is long enough to be cut between warps.
        let ends = (0..len / 8).map(|k| (7 * k + hash(1, k) % 8) as u32);
        let offsets: Vec<_> = [0].into_iter().chain(ends).chain([len as u32]).collect();
        prepare(device, [offsets.len() - 1], EXACT, |device| {
            let (x, offsets) = (noise(device, 0, [len])?, Vector::from_slice(device, &offsets)?);
            Ok(move |y: &mut Vector<f32>| kernels::segments(&x, &offsets, y))
        })
    },
};

pub const STENCIL: Workload = Workload {
    name: "loop of stencils",
    bytes: 8 + 12 * STEPS,
    form: Form::Square,
    build: |device, shape| unary(device, (shape, shape, EXACT), |start, u| kernels::relax(start, u)),
};

pub const LOOP: Workload = Workload {
    name: "loop of sums in f64",
    bytes: 16 + 16 * STEPS,
    form: Form::Flat,
    build: |device, [_, len]| unary(device, ([len], [len], EXACT), |start, x| kernels::stir(start, STEPS, x)),
};
