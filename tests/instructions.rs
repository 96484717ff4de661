//! What calls cost a GPU in instructions, block barriers and compilations, as the trace of a simulated driver counts
//! them. `--nocapture` prints the figures.
//!
//! An H100 can issue about 8 instructions in the time that it moves a byte, so a kernel with more cannot keep its
//! memory busy. An instruction here is one of PTX, and a warp's counts for all 32 threads.

mod traced;

use gpu_fuse::{Array, Element, Matrix, Result, bf16, explain, fuse};
use std::collections::HashSet;
use traced::{Launch, Simulator, at_most, simulator};

/// Enough that what a block does once is lost in the count.
const ELEMENTS: usize = 1 << 20;

#[fuse]
mod work {
    use gpu_fuse::{Float, Matrix, Scalar, Vector};

    pub fn softmax<T: Float>(x: &Matrix<T>) -> Matrix<T> {
        let e = exp(x - x.max_keepdim(1));
        e / e.sum_keepdim(1)
    }

    pub fn rms_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>) -> Matrix<T> {
        x * rsqrt((x * x).mean_keepdim(1) + 1e-5) * gain
    }

    pub fn layer_norm<T: Float>(x: &Matrix<T>, gain: &Vector<T>, bias: &Vector<T>) -> Matrix<T> {
        (x - x.mean_keepdim(1)) * rsqrt(x.var_keepdim(1) + 1e-5) * gain + bias
    }

    pub fn matrix_vector(a: &Matrix<f32>, x: &Vector<f32>) -> Vector<f32> {
        dot(a, x)
    }

    pub fn vector_matrix(x: &Vector<f32>, a: &Matrix<f32>) -> Vector<f32> {
        dot(x, a)
    }

    pub fn running(x: &Vector<f32>) -> Vector<f32> {
        cumsum(x)
    }

    pub fn relax(x: &mut Vector<f64>, steps: u32) {
        for _ in 0..steps {
            *x -= 0.5 * mean(x);
        }
    }

    pub fn project(a: &Vector<f32>, c: &Vector<f32>) -> Vector<f32> {
        dot(a, a) * c + a
    }

    pub fn four_reductions(x: &Vector<f32>) -> Vector<f32> {
        (x - mean(x)) / std(x) + max(x) * norm(x)
    }

    pub fn total(x: &Vector<f32>) -> Scalar<f32> {
        sum(x)
    }

    pub fn column_sums(x: &Matrix<f32>) -> Vector<f32> {
        x.sum_axis(0)
    }

    /// The gradient of a layer norm. In `f64` it needs more registers than two blocks would leave a thread.
    pub fn layer_norm_backward(x: &Matrix<f64>, slope: &Matrix<f64>, gain: &Vector<f64>) -> Matrix<f64> {
        let scale = rsqrt(x.var_keepdim(1) + 1e-5);
        let (normal, d) = ((x - x.mean_keepdim(1)) * scale, slope * gain);
        scale * (d - d.mean_keepdim(1) - normal * (d * normal).mean_keepdim(1))
    }
}

fn instructions(launch: &Launch) -> f64 {
    32.0 * launch.get("warp_instructions")
}

fn halves<const R: usize>(sim: &Simulator, shape: [usize; R]) -> Array<bf16, R> {
    sim.array(shape, |k| bf16::from_f32((k % 97) as f32 / 32.0))
}

/// Checks a softmax, an RMSNorm and a layer norm of `bf16` rows against their `limits`.
fn check_rows(sim: &mut Simulator, width: usize, limits: [f64; 3]) {
    let (x, gain) = (halves(sim, [ELEMENTS.div_ceil(width), width]), halves(sim, [width]));
    let launches = [
        ("softmax", sim.launch(|| work::softmax(&x))),
        ("RMSNorm", sim.launch(|| work::rms_norm(&x, &gain))),
        ("layer norm", sim.launch(|| work::layer_norm(&x, &gain, &gain))),
    ];
    for ((name, launch), limit) in launches.into_iter().zip(limits) {
        at_most(&format!("{name} of {width} bf16"), instructions(&launch) / x.len() as f64, limit);
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn aligned_rows() {
    let (mut sim, limits) = (simulator(), [36.0, 26.0, 48.0]);
    for width in (7..=13).map(|bits| 1 << bits) {
        check_rows(&mut sim, width, limits);
    }
    // Just past a power of two, a team has the most threads for its elements.
    for width in [384, 640, 768, 1152, 2176, 4224, 5120] {
        check_rows(&mut sim, width, limits.map(|limit| 1.25 * limit));
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn narrow_unaligned_and_long_rows() {
    let mut sim = simulator();
    for (width, limits) in [
        (7, [65.0, 45.0, 80.0]),
        (33, [80.0, 50.0, 100.0]),
        (127, [57.0, 33.0, 70.0]),
        (1001, [40.0, 20.0, 38.0]),
        (4099, [45.0, 22.0, 42.0]),
        (32_768, [35.5, 17.0, 30.0]),
        (50_257, [37.0, 18.0, 32.0]),
        (131_072, [31.5, 15.0, 26.0]),
    ] {
        check_rows(&mut sim, width, limits);
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn matrices_of_f32() {
    let mut sim = simulator();
    for shape @ [rows, columns] in [[256, 4096], [1024, 1024], [1049, 1001], [16_384, 64]] {
        let (a, x, y) = (sim.floats(shape), sim.floats([columns]), sim.floats([rows]));
        let each = |launch: Launch| instructions(&launch) / a.len() as f64;
        at_most(&format!("softmax of {shape:?}"), each(sim.launch(|| work::softmax(&a))), 48.0);
        at_most(&format!("matrix × vector of {shape:?}"), each(sim.launch(|| work::matrix_vector(&a, &x))), 16.0);
        at_most(&format!("vector × matrix of {shape:?}"), each(sim.launch(|| work::vector_matrix(&y, &a))), 16.0);
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_running_sum() {
    let mut sim = simulator();
    for len in [ELEMENTS, ELEMENTS + 77] {
        let x = sim.floats([len]);
        at_most(&format!("cumsum of {len}"), instructions(&sim.launch(|| work::running(&x))) / len as f64, 40.0);
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_step_of_a_loop_with_a_reduction() {
    let mut sim = simulator();
    let mut x = sim.array([12_000], |k| (k % 97) as f64);
    let [few, many] = [10, 100].map(|steps| sim.launch(|| work::relax(&mut x, steps)));
    at_most("a step on 12000 f64", (instructions(&many) - instructions(&few)) / (90.0 * 12_000.0), 70.0);
    assert_eq!(many.get("block_barriers") - few.get("block_barriers"), 2.0 * 90.0 * many.blocks());
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_combine_has_two_block_barriers() {
    let mut sim = simulator();
    let each = |launch: Launch| launch.get("block_barriers") / launch.blocks();
    // In one block, and in a grid.
    for len in [5000, 100_000] {
        let x = sim.floats([len]);
        assert_eq!(each(sim.launch(|| work::project(&x, &x))), 2.0);
        assert_eq!(each(sim.launch(|| work::four_reductions(&x))), 2.0);
    }
    let (long, tall, row) = (sim.floats([100_000]), sim.floats([50_000, 20]), sim.floats([1, 4096]));
    assert_eq!(each(sim.launch(|| work::column_sums(&tall))), 2.0);
    assert_eq!(each(sim.launch(|| work::softmax(&row))), 2.0 * 2.0);
    // Nothing is passed back to the block's other warps.
    assert_eq!(each(sim.launch(|| work::total(&long))), 1.0);
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_kernel_has_fewer_blocks_or_smaller_batches_rather_than_spills() {
    let mut sim = simulator();
    for width in [4096, 20_001] {
        let (x, gain) = (sim.array([12, width], |k| (k % 97) as f64), sim.array([width], |k| k as f64));
        let launch = sim.launch(|| work::layer_norm_backward(&x, &x, &gain));
        assert!(launch.get("regs") > 64.0, "the kernel is no longer crowded enough to test this");
    }
}

/// How many kernels the calls of each size take between them.
fn kernels<T: Element>(sizes: impl Iterator<Item = usize>, call: impl Fn(usize) -> Result<Array<T, 2>>) -> f64 {
    let source = |size| explain(|| call(size).unwrap()).1.kernels()[0].cuda_source().to_owned();
    sizes.map(source).collect::<HashSet<_>>().len() as f64
}

#[test]
#[ignore = "needs the simulated driver"]
fn lengths_share_their_kernels() {
    let sim = simulator();
    let (x, before) = (sim.floats([200_000]), sim.device.stats().compilations);
    let mut sources = HashSet::new();
    for len in (1..=400).map(|k| k + k * k * k / 325) {
        let part = x.slice(..len).unwrap();
        let (y, report) = explain(|| work::project(&part, &part));
        assert_eq!(y.unwrap().len(), len);
        sources.insert(report.kernels()[0].cuda_source().to_owned());
    }
    at_most("kernels for 400 lengths", sources.len() as f64, 8.0);
    at_most("compilations for 400 lengths", (sim.device.stats().compilations - before) as f64, 8.0);

    for bits in 1..=16 {
        let half = 1 << (bits - 1);
        let widths = || [1, 2, 3, 4, 8, half / 2, half - 8.min(half), half].map(|more| half + more.clamp(1, half));
        let (gain, rows) = (|width| halves(&sim, [width]), |width| -> Matrix<bf16> { halves(&sim, [9, width]) });
        let softmax = kernels(widths().into_iter(), |width| work::softmax(&rows(width)));
        let norm = kernels(widths().into_iter(), |width| work::rms_norm(&rows(width), &gain(width)));
        at_most(&format!("kernels for rows up to {}", 2 * half), softmax.max(norm), 2.0);
    }
}
