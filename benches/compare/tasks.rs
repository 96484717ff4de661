//! The names that the comparison's rows go by: each a formula, in a precision, at some sizes.

use crate::real::Precision::{self, Bf16, F32, F64};

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Dot,
    Sum,
    Trace,
    Softmax,
    RowSoftmax,
    LayerNorm,
    RmsNorm,
    Adam,
    BlackScholes,
    Cg,
    Heat,
    MatrixVector,
    VectorMatrix,
    Cumsum,
}

impl Work {
    /// The name of the Python peers' function.
    pub fn formula(self) -> &'static str {
        match self {
            Work::Dot => "dot",
            Work::Sum => "sum",
            Work::Trace => "trace",
            Work::Softmax => "softmax",
            Work::RowSoftmax => "row_softmax",
            Work::LayerNorm => "layer_norm",
            Work::RmsNorm => "rms_norm",
            Work::Adam => "adam",
            Work::BlackScholes => "black_scholes",
            Work::Cg => "cg",
            Work::Heat => "heat",
            Work::MatrixVector => "matrix_vector",
            Work::VectorMatrix => "vector_matrix",
            Work::Cumsum => "cumsum",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Task {
    pub name: &'static str,
    pub work: Work,
    pub precision: Precision,
    /// The length of a row, where the size does not decide it.
    pub width: Option<usize>,
}

const fn single(name: &'static str, work: Work) -> Task {
    Task { name, work, precision: F32, width: None }
}

const fn half_rows(name: &'static str, work: Work, width: usize) -> Task {
    Task { name, work, precision: Bf16, width: Some(width) }
}

/// Those that the manual's means are taken over.
const CORE: &[Task] = &[
    single("dot", Work::Dot),
    single("sum", Work::Sum),
    single("trace", Work::Trace),
    single("softmax", Work::Softmax),
    single("row-softmax", Work::RowSoftmax),
    single("layer-norm", Work::LayerNorm),
    single("adam", Work::Adam),
    single("black-scholes", Work::BlackScholes),
    single("cg", Work::Cg),
    single("heat", Work::Heat),
];

/// Those in which a GPU is apt to run out of instructions before it runs out of bandwidth.
const EXTENDED: &[Task] = &[
    half_rows("softmax-bf16-4096", Work::RowSoftmax, 4096),
    half_rows("softmax-bf16-32768", Work::RowSoftmax, 32768),
    half_rows("softmax-bf16-50257", Work::RowSoftmax, 50257),
    half_rows("rms-norm-bf16-4096", Work::RmsNorm, 4096),
    half_rows("rms-norm-bf16-32768", Work::RmsNorm, 32768),
    half_rows("rms-norm-bf16-50257", Work::RmsNorm, 50257),
    half_rows("layer-norm-bf16-4096", Work::LayerNorm, 4096),
    half_rows("layer-norm-bf16-32768", Work::LayerNorm, 32768),
    half_rows("layer-norm-bf16-50257", Work::LayerNorm, 50257),
    single("matrix-vector", Work::MatrixVector),
    single("vector-matrix", Work::VectorMatrix),
    single("cumsum", Work::Cumsum),
    Task { name: "cg-f64", work: Work::Cg, precision: F64, width: None },
];

impl Task {
    pub fn all() -> Vec<Task> {
        [CORE, EXTENDED].concat()
    }

    /// The task or the group of this name.
    pub fn named(name: &str) -> Option<Vec<Task>> {
        match name {
            "core" => Some(CORE.into()),
            "extended" => Some(EXTENDED.into()),
            _ => Task::all().into_iter().find(|task| task.name == name).map(|task| vec![task]),
        }
    }

    pub fn sizes(self, cuda: bool, quick: bool) -> Vec<usize> {
        let sizes = [
            (1000, true),
            (10_000, cuda && self.work == Work::Cg),
            // So few long rows are only worth a quick check.
            (100_000, quick || self.width.is_none()),
            (1 << 24, !quick),
            // CG's matrix is past 2^26 entries at the size before.
            (1 << 28, !quick && cuda && self.work != Work::Cg),
        ];
        sizes.into_iter().filter_map(|(size, wanted)| wanted.then_some(size)).collect()
    }

    /// Whether this many elements fill a row.
    pub fn has_size(self, size: usize) -> bool {
        self.width.is_none_or(|width| width <= size)
    }
}
