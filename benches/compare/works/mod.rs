//! The table of works. Each is a function that makes its inputs, gives its reference and enters its contenders.

mod adam;
mod black_scholes;
mod cg;
mod cumsum;
mod gpt;
mod heat;
pub mod norms;
mod pagerank;
mod pairs;
mod products;
mod rows;
mod scalars;
mod softmax;

use crate::common::Outcome;
use crate::gradients;
use crate::kernels::{fields, fluids, learning, linear, particles, stencils, sweeps};
use crate::numbers::{complex, random};
use crate::pitfalls::{indices, repeats, shapes, stores};
use crate::problem::Problem;
use crate::textbook::{self, examples, factors, scatters, sorting};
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

/// Square matrices, to factorise and to multiply.
const SYSTEMS: Sizes = only(&[60 * 60, 250 * 250, 1000 * 1000]);
const FACTORS: Sizes = Sizes { gpu: &[2048 * 2048], ..only(&[128 * 128, 256 * 256, 512 * 512, 1024 * 1024]) };

/// Within the second cache, and in memory.
const GRADIENTS: Sizes = only(&[1 << 17, 1 << 24]);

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
    work("rust", "gpt", only(&[768 * 768]), gpt::run),
    // Ordinary code, beside plain loops.
    work("kernels", "jacobi-1d", only(&[100_000]), stencils::jacobi_1d),
    work("kernels", "jacobi-2d", only(&[150 * 150, 700 * 700]), stencils::jacobi_2d),
    work("kernels", "insulated-2d", only(&[500 * 500]), stencils::insulated),
    work("kernels", "heat-3d", only(&[50 * 50 * 50]), stencils::heat_3d),
    work("kernels", "wave-1d", only(&[100_000]), stencils::wave),
    work("kernels", "brusselator", only(&[256 * 256]), stencils::brusselator),
    work("kernels", "fdtd", only(&[300 * 300]), fields::fdtd),
    work("kernels", "limited-diffusion", only(&[300 * 300]), fields::limited_diffusion),
    work("kernels", "filter", only(&[100_000]), fields::filter),
    work("kernels", "mandelbrot", only(&[256 * 256]), fields::mandelbrot),
    work("kernels", "cavity", only(&[128 * 128]), fluids::cavity),
    work("kernels", "boltzmann", only(&[9 * 128 * 128]), fluids::boltzmann),
    work("kernels", "tridiagonal", only(&[300 * 300]), sweeps::tridiagonal),
    work("kernels", "gauss-seidel", only(&[300 * 300]), sweeps::gauss_seidel),
    work("kernels", "warping", only(&[300 * 300]), sweeps::warping),
    work("kernels", "seams", only(&[500 * 500]), sweeps::seams),
    work("kernels", "viterbi", only(&[48 * 500]), sweeps::viterbi),
    work("kernels", "floyd-warshall", only(&[200 * 200]), sweeps::floyd_warshall),
    work("kernels", "smoothing", only(&[256 * 1000]), |problem| sweeps::smoothing(problem, 256)),
    work("kernels", "normal-product", only(&[1000 * 1000]), linear::normal_product),
    work("kernels", "updated-products", only(&[1000 * 1000]), linear::updated_products),
    work("kernels", "power-iteration", only(&[200 * 200]), linear::power_iteration),
    work("kernels", "gram-schmidt", only(&[200 * 200]), linear::gram_schmidt),
    work("kernels", "covariance", only(&[200 * 200]), linear::covariance),
    work("kernels", "batch-norm", only(&[1 << 20]), learning::batch_norm),
    work("kernels", "attention", only(&[192 * 192]), learning::attention),
    work("kernels", "perceptron", only(&[1024 * 1024]), learning::perceptron),
    work("kernels", "logistic-regression", only(&[200_000]), learning::logistic_regression),
    work("kernels", "gravity", only(&[1024 * 1024]), particles::gravity),
    work("kernels", "nearest-8", only(&[1 << 17]), |problem| particles::nearest(problem, 8)),
    work("kernels", "nearest-100", only(&[100 * 4096]), |problem| particles::nearest(problem, 100)),
    work("kernels", "product", only(&[256 * 256]), particles::product),
    // Moving slices, scatters, sorts and matrix products, beside plain loops or beside libraries.
    work("textbook", "cholesky", SYSTEMS, factors::cholesky),
    work("textbook", "cholesky-solve", SYSTEMS, factors::cholesky_solve),
    work("textbook", "lu", SYSTEMS, factors::lu),
    work("textbook", "triangular-solve", SYSTEMS, factors::triangular_solve),
    work("textbook", "matrix-product", FACTORS, textbook::products::large::<f32>),
    work("textbook", "matrix-product-f64", FACTORS, textbook::products::large::<f64>),
    work("textbook", "batched-3", only(&[200_000]), textbook::products::batched::<3>),
    work("textbook", "batched-4", only(&[200_000]), textbook::products::batched::<4>),
    work("textbook", "batched-7", only(&[200_000]), textbook::products::batched::<7>),
    work("textbook", "batched-16", only(&[200_000]), textbook::products::batched::<16>),
    work("textbook", "two-layers", only(&[256 * 64]), textbook::products::two_layers),
    work("textbook", "histogram", only(&[1_000_000]), |problem| scatters::histogram(problem, false)),
    work("textbook", "histogram-equal", only(&[1_000_000]), |problem| scatters::histogram(problem, true)),
    work("textbook", "bincount", only(&[1_000_000]), |problem| scatters::bincount(problem, false)),
    work("textbook", "bincount-equal", only(&[1_000_000]), |problem| scatters::bincount(problem, true)),
    work("textbook", "kmeans-update", only(&[800_000]), |problem| scatters::kmeans_update(problem, false)),
    work("textbook", "kmeans-update-equal", only(&[800_000]), |problem| scatters::kmeans_update(problem, true)),
    work("textbook", "sort", only(&[1_000_000]), sorting::sort),
    work("textbook", "top-k", only(&[50_000]), sorting::top_k),
    work("textbook", "kmeans", only(&[60_000]), examples::kmeans),
    work("textbook", "convolution", only(&[64 * 32 * 32]), examples::convolution),
    work("textbook", "plasma", only(&[60_000]), examples::plasma),
    // Random and complex numbers, beside plain loops.
    work("numbers", "normals", only(&[100_000]), random::normals::<f32>),
    work("numbers", "normals-f64", only(&[100_000]), random::normals::<f64>),
    work("numbers", "pricing", only(&[1_000_000]), random::pricing),
    work("numbers", "complex-product", only(&[4096, 1 << 20]), complex::product),
    work("numbers", "complex-quotient", only(&[4096, 1 << 20]), complex::quotient),
    work("numbers", "complex-exponential", only(&[100_000]), complex::exponential),
    work("numbers", "complex-root", only(&[100_000]), complex::root),
    work("numbers", "complex-modulus", only(&[100_000]), complex::modulus),
    work("numbers", "complex-matrix-vector", only(&[500 * 500]), complex::matrix_vector),
    work("numbers", "schrodinger", only(&[2000, 100_000]), complex::schrodinger),
    // Gradients, beside their functions and beside gradients derived by hand. The examples are beside JAX.
    work("gradients", "logistic-loss", GRADIENTS, gradients::logistic),
    work("gradients", "rosenbrock", GRADIENTS, gradients::rosenbrock),
    work("gradients", "layer-norm-gradient", GRADIENTS, gradients::layer_norm),
    work("gradients", "cross-entropy-gradient", GRADIENTS, gradients::cross_entropy),
    work("gradients", "n-body-energy", GRADIENTS, gradients::n_body),
    work("gradients", "lbfgs", only(&[1 << 17, 1 << 21]), gradients::examples::lbfgs),
    work("gradients", "hmc", only(&[1 << 15, 1 << 18]), gradients::examples::hmc),
    work("gradients", "calibration", only(&[1000, 1 << 14]), gradients::examples::calibration),
    // Natural code, beside what it should cost.
    work("pitfalls", "product-with-gelu", only(&[1280 * 1280]), repeats::product_with_gelu),
    work("pitfalls", "attention-in-two", only(&[192 * 192]), repeats::attention),
    work("pitfalls", "triple-product", only(&[200 * 200]), repeats::triple_product),
    work("pitfalls", "oscillators", only(&[320 * 320]), repeats::oscillators),
    work("pitfalls", "untaken-side", only(&[100_000]), repeats::untaken_side),
    work("pitfalls", "square", only(&[100_000]), repeats::square),
    work("pitfalls", "invariant-under-if", only(&[100_000]), repeats::invariant_under_if),
    work("pitfalls", "two-stencils", only(&[150 * 150]), stores::two_stencils),
    work("pitfalls", "stencil-with-edges", only(&[500 * 500]), stores::stencil_with_edges),
    work("pitfalls", "named-row", only(&[20_000 * 8]), stores::named_row),
    work("pitfalls", "tried-rows", only(&[1000 * 100]), stores::tried_rows),
    work("pitfalls", "running", only(&[100_000]), stores::running),
    work("pitfalls", "rolled-stencil", only(&[400 * 400]), indices::rolled_stencil),
    work("pitfalls", "gathered-rows", only(&[1 << 20]), indices::gathered_rows),
    work("pitfalls", "recommender", only(&[100_000]), indices::recommender),
    work("pitfalls", "transpose", only(&[2024 * 2024, 2048 * 2048]), indices::transpose),
    work("pitfalls", "smoothing-of-8", only(&[8 * 20_000]), |problem| sweeps::smoothing(problem, 8)),
    work("pitfalls", "smoothing-along-rows", only(&[400 * 400, 512 * 512]), shapes::smoothing_along_rows),
    work("pitfalls", "small-floyd-warshall", only(&[12 * 12, 20 * 20]), sweeps::floyd_warshall),
    work("pitfalls", "diffusing-rows-of-20", only(&[40_000]), shapes::diffusing_rows),
    work("pitfalls", "centred-rows-of-3", only(&[40_000]), |problem| shapes::centred_rows(problem, 3)),
    work("pitfalls", "centred-rows-of-20", only(&[40_000]), |problem| shapes::centred_rows(problem, 20)),
    work("pitfalls", "narrow-product", only(&[400_000]), shapes::narrow_product),
    work("pitfalls", "sums-of-5-columns", only(&[1_000_000]), shapes::sums_of_five_columns),
    work("pitfalls", "argmax-of-two", only(&[200_000]), shapes::argmax_of_two),
    work("pitfalls", "chained-sums", only(&[32 * 64 * 64 * 64]), shapes::chained_sums),
    work("pitfalls", "eigenvectors", only(&[900_000]), |problem| shapes::eigenvectors(problem, false)),
    work("pitfalls", "declared-eigenvectors", only(&[900_000]), |problem| shapes::eigenvectors(problem, true)),
];

/// The iterations in one call of a solver. Large problems take fewer, so that the slowest peers still finish.
fn solver_steps(problem: &Problem) -> usize {
    if problem.size <= 1 << 20 { 40 } else { 4 }
}
