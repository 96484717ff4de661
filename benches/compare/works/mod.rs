//! The table of works. Each is a function that makes its inputs, gives its reference and enters its contenders.

mod adam;
mod black_scholes;
mod cg;
mod cumsum;
mod heat;
pub mod norms;
mod pagerank;
mod pairs;
mod products;
mod rows;
mod scalars;
mod softmax;

use crate::common::Outcome;
use crate::problem::Problem;
use gpu_fuse::bf16;

pub struct Work {
    pub group: &'static str,
    pub name: &'static str,
    pub sizes: Sizes,
    pub run: fn(&mut Problem) -> Outcome,
}

/// In elements of the largest array, whether or not that array is ever stored.
pub struct Sizes {
    usual: &'static [usize],
    /// These are added on a GPU.
    gpu: &'static [usize],
    /// These replace both in a quick run.
    quick: &'static [usize],
}

impl Sizes {
    pub fn chosen(&self, cuda: bool, quick: bool) -> Vec<usize> {
        if quick { self.quick.into() } else { [self.usual, if cuda { self.gpu } else { &[] }].concat() }
    }
}

const RANGE: Sizes = Sizes { usual: &[1000, 100_000, 1 << 24], gpu: &[1 << 28], quick: &[1000, 100_000] };
/// The matrix is past 2^26 entries at 2^24 unknowns, so a GPU adds a small size instead of a larger one.
const SPARSE: Sizes = Sizes { gpu: &[10_000], ..RANGE };
/// The smaller sizes hold too few long rows for more than a quick check.
const LONG_ROWS: Sizes = Sizes { usual: &[1 << 24], quick: &[100_000], ..RANGE };

const fn only(usual: &'static [usize]) -> Sizes {
    Sizes { usual, gpu: &[], quick: &[1000] }
}

const fn work(group: &'static str, name: &'static str, sizes: Sizes, run: fn(&mut Problem) -> Outcome) -> Work {
    Work { group, name, sizes, run }
}

pub const WORKS: &[Work] = &[
    // The manual's means are taken over these.
    work("core", "dot", RANGE, scalars::dot),
    work("core", "sum", RANGE, scalars::sum),
    work("core", "trace", RANGE, scalars::trace),
    work("core", "softmax", RANGE, softmax::of_vector),
    work("core", "row-softmax", RANGE, |problem| softmax::of_rows::<f32>(problem, rows::width(problem))),
    work("core", "layer-norm", RANGE, |problem| norms::layer_norm::<f32>(problem, rows::width(problem))),
    work("core", "adam", RANGE, adam::unclipped),
    work("core", "black-scholes", RANGE, black_scholes::run),
    work("core", "cg", SPARSE, cg::run::<f32>),
    work("core", "heat", RANGE, heat::run),
    // In these, a GPU is apt to run out of instructions before it runs out of bandwidth.
    work("extended", "softmax-bf16-4096", LONG_ROWS, |problem| softmax::of_rows::<bf16>(problem, 4096)),
    work("extended", "softmax-bf16-32768", LONG_ROWS, |problem| softmax::of_rows::<bf16>(problem, 32768)),
    work("extended", "softmax-bf16-50257", LONG_ROWS, |problem| softmax::of_rows::<bf16>(problem, 50257)),
    work("extended", "rms-norm-bf16-4096", LONG_ROWS, |problem| norms::rms_norm::<bf16>(problem, 4096)),
    work("extended", "rms-norm-bf16-32768", LONG_ROWS, |problem| norms::rms_norm::<bf16>(problem, 32768)),
    work("extended", "rms-norm-bf16-50257", LONG_ROWS, |problem| norms::rms_norm::<bf16>(problem, 50257)),
    work("extended", "layer-norm-bf16-4096", LONG_ROWS, |problem| norms::layer_norm::<bf16>(problem, 4096)),
    work("extended", "layer-norm-bf16-32768", LONG_ROWS, |problem| norms::layer_norm::<bf16>(problem, 32768)),
    work("extended", "layer-norm-bf16-50257", LONG_ROWS, |problem| norms::layer_norm::<bf16>(problem, 50257)),
    work("extended", "matrix-vector", RANGE, products::matrix_vector),
    work("extended", "vector-matrix", RANGE, products::vector_matrix),
    work("extended", "cumsum", RANGE, cumsum::run),
    work("extended", "cg-f64", SPARSE, cg::run::<f64>),
    // These have no Python peers.
    work("rust", "dot-returned", only(&[3, 1 << 24]), scalars::dot_returned),
    work("rust", "trace-alone", only(&[128 * 128]), scalars::trace_alone),
    work("rust", "element", only(&[128 * 128]), scalars::element),
    work("rust", "cross-entropy", only(&[4096 * 1024]), softmax::cross_entropy),
    work("rust", "adam-clipped", only(&[1 << 22]), adam::clipped),
    work("rust", "n-body", only(&[1024 * 1024]), pairs::n_body),
    work("rust", "centroids", only(&[16384 * 16 * 32]), pairs::centroids),
    work("rust", "pagerank", only(&[1000, 500_000]), pagerank::run),
];

/// The iterations in one call of a solver. Large problems take fewer, so that the slowest peers still finish.
fn solver_steps(problem: &Problem) -> usize {
    if problem.size <= 1 << 20 { 40 } else { 4 }
}
