//! Whole programs: the model of `examples/gpt` with random weights, and what it and Monte Carlo paths cost.

mod common;
#[path = "../examples/gpt/src/model.rs"]
mod model;
#[path = "../examples/gpt/src/nn.rs"]
mod nn;
#[path = "../examples/pricing/kernel.rs"]
mod pricing;
mod traced;

use gpu_fuse::{Array, Device, Random, Vector, fuse};
use model::{Block, Cache, Gpt};
use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use nn::layers::{self, LayerNorm, Linear, Sampling};
use rand::{RngExt, SeedableRng};
use traced::{at_most, simulator};

const GREEDY: Sampling = Sampling { temperature: 1.0, top_k: 1, top_p: 1.0 };
const POSITIONS: usize = 64;

#[derive(Clone, Copy)]
struct Size {
    layers: usize,
    heads: usize,
    width: usize,
    tokens: usize,
}

const TINY: Size = Size { layers: 2, heads: 3, width: 24, tokens: 50 };

fn random_model(device: &Device, Size { layers, width, tokens, .. }: Size) -> Gpt {
    fn array<const R: usize>(device: &Device, shape: [usize; R], seed: &std::cell::Cell<u64>) -> Array<f32, R> {
        let mut random = rand::rngs::StdRng::seed_from_u64(seed.replace(seed.get() + 1));
        let values = Vec::from_iter((0..shape.iter().product()).map(|_| random.random_range(-1.0..1.0)));
        Array::from_shape(device, shape, &values).unwrap()
    }
    let seed = &std::cell::Cell::new(0);
    let norm = || LayerNorm { gain: array(device, [width], seed), bias: array(device, [width], seed) };
    let linear = |inputs, outputs| Linear {
        weight: array(device, [outputs, inputs], seed),
        bias: array(device, [outputs], seed),
    };
    let block = |_| Block {
        before_attention: norm(),
        queries_keys_values: linear(width, 3 * width),
        projection: linear(width, width),
        before_perceptron: norm(),
        expansion: linear(width, 4 * width),
        contraction: linear(4 * width, width),
    };
    Gpt {
        tokens: array(device, [tokens, width], seed),
        positions: array(device, [POSITIONS, width], seed),
        blocks: (0..layers).map(block).collect(),
        last_norm: norm(),
        epsilon: 1e-5,
        end_token: u32::MAX,
    }
}

/// It is full of NaN, so that reading past what has been filled would show.
fn cache(device: &Device, size: Size, room: usize) -> Cache {
    let blank = || Array::full(device, [size.layers, size.heads, room, size.width / size.heads], f32::NAN).unwrap();
    Cache { keys: blank(), values: blank() }
}

/// The logits after `text`, in `f64` and with no cache.
fn logits(gpt: &Gpt, heads: usize, text: &[u32]) -> Array1<f64> {
    let vector = |x: &Vector<f32>| Array1::from_iter(x.to_vec().unwrap().into_iter().map(f64::from));
    let matrix = |m: &Array<f32, 2>| Array2::from_shape_vec(m.shape(), m.to_vec().unwrap()).unwrap().mapv(f64::from);
    let linear = |layer: &Linear, x: &Array2<f64>| x.dot(&matrix(&layer.weight).t()) + vector(&layer.bias);
    let norm = |layer: &LayerNorm, x: &Array2<f64>| {
        let (mean, deviation) = (x.mean_axis(Axis(1)).unwrap(), (x.var_axis(Axis(1), 0.0) + 1e-5).sqrt());
        (x - mean.insert_axis(Axis(1))) / deviation.insert_axis(Axis(1)) * vector(&layer.gain) + vector(&layer.bias)
    };
    let rows = Vec::from_iter(text.iter().map(|&token| token as usize));
    let mut x = matrix(&gpt.tokens).select(Axis(0), &rows) + matrix(&gpt.positions).slice(s![..text.len(), ..]);
    let width = x.ncols() / heads;
    for block in &gpt.blocks {
        let parts = linear(&block.queries_keys_values, &norm(&block.before_attention, &x));
        let mut attended = Array2::zeros(x.dim());
        for (at, head) in (0..text.len()).flat_map(|at| (0..heads).map(move |head| (at, head))) {
            let [q, k, v] = [0, 1, 2]
                .map(|part| parts.slice(s![..=at, (part * heads + head) * width..]).slice_move(s![.., ..width]));
            let shares = (k.dot(&q.row(at)) / (width as f64).sqrt()).exp();
            attended.slice_mut(s![at, head * width..(head + 1) * width]).assign(&(shares.dot(&v) / shares.sum()));
        }
        x = &x + linear(&block.projection, &attended);
        let gelu = |h: f64| 0.5 * h * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (h + 0.044715 * h.powi(3))).tanh());
        x = &x + linear(&block.contraction, &linear(&block.expansion, &norm(&block.before_perceptron, &x)).mapv(gelu));
    }
    matrix(&gpt.tokens).dot(&norm(&gpt.last_norm, &x).row(text.len() - 1))
}

fn likeliest(logits: ArrayView1<f64>) -> u32 {
    (0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap() as u32
}

#[test]
fn greedy_tokens_are_the_references_up_to_the_end_token() {
    let (reference, mut want) = (random_model(&Device::cpu(), TINY), vec![7, 1, 30]);
    (0..9).for_each(|_| want.push(likeliest(logits(&reference, TINY.heads, &want).view())));
    let last_new = (3..want.len()).rfind(|&at| !want[3..at].contains(&want[at])).unwrap();
    assert!(last_new > 4, "the model only repeats itself: {want:?}");
    for device in common::devices() {
        let mut gpt = random_model(&device, TINY);
        for (end_token, length) in [(u32::MAX, want.len()), (want[last_new], last_new)] {
            gpt.end_token = end_token;
            let mut text = Vector::from_slice(&device, &[&want[..3], &[0; 9]].concat()).unwrap();
            let made = gpt.generate(&mut text, 3, &mut cache(&device, TINY, 20), &GREEDY, &mut Random::new(0)).unwrap();
            assert_eq!(text.to_vec().unwrap()[..made], want[..length]);
        }
    }
}

#[fuse(import(layers))]
fn tally(logits: &Vector<f32>, sampling: &Sampling, random: &mut gpu_fuse::Random, draws: usize) -> Vector<f32> {
    let mut counts = zeros(logits.shape());
    for _ in 0..draws {
        counts[layers::sample(logits, sampling, random)] += 1.0;
    }
    counts / draws as f32
}

#[test]
fn sampling_keeps_to_the_top_k_and_the_top_p() {
    let cases = [
        (1.0, 4, 1.0, [0.1, 0.4, 0.2, 0.3]),
        (1.0, 3, 1.0, [0.0, 4.0 / 9.0, 2.0 / 9.0, 3.0 / 9.0]),
        (1.0, 4, 0.6, [0.0, 4.0 / 7.0, 0.0, 3.0 / 7.0]),
        (1.0, 4, 0.01, [0.0, 1.0, 0.0, 0.0]),
        (0.5, 2, 1.0, [0.0, 0.64, 0.0, 0.36]),
    ];
    for device in common::devices() {
        let logits = Vector::from_slice(&device, &[0.1f32, 0.4, 0.2, 0.3].map(f32::ln)).unwrap();
        let draws = if device.is_cuda() { 100 } else { 20_000 };
        for (temperature, top_k, top_p, want) in cases {
            let got = tally(&logits, &Sampling { temperature, top_k, top_p }, &mut Random::new(1), draws).unwrap();
            let is_near =
                |(got, want): (f32, f32)| (got - want).abs() <= 4.0 * (want * (1.0 - want) / draws as f32).sqrt();
            assert!(got.to_vec().unwrap().into_iter().zip(want).all(is_near), "{got} should be {want:?}");
        }
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_token_reads_the_weights_once_and_waits_a_few_times_a_layer() {
    let sim = &mut *simulator();
    // A layer is that of GPT-2.
    let size = Size { layers: 1, heads: 12, width: 768, tokens: 2000 };
    let mut token = |size: Size, room| {
        let (gpt, mut cache) = (random_model(&sim.device, size), cache(&sim.device, size, room));
        let mut text = Vector::zeros(&sim.device, [2]).unwrap();
        let sampling = Sampling { top_k: 40, top_p: 0.95, ..GREEDY };
        sim.awaited(|| gpt.generate(&mut text, 1, &mut cache, &sampling, &mut Random::new(0)))
    };
    let (one, two, roomy) = (token(size, 2), token(Size { layers: 2, ..size }, 2), token(size, 1024));
    let weights = 4 * (size.tokens * size.width + 2 * (12 * size.width + 13) * size.width);
    at_most("grid barriers a layer", two.barriers() - one.barriers(), 6.0);
    at_most("bytes read, over the weights", two.get("global_read_bytes") / weights as f64, 1.1);
    at_most("bytes with a large cache, over those with a small one", roomy.bytes() / one.bytes(), 1.0);
}

#[test]
#[ignore = "needs the simulated driver"]
fn the_paths_of_an_asian_option_stay_in_registers() {
    let (sim, paths) = (&mut *simulator(), 20_000);
    let device = sim.device.clone();
    let launch = sim.awaited(|| pricing::price(&device, &pricing::CONTRACT, paths, &mut Random::new(0)));
    at_most("bytes a path, for all its steps", launch.bytes() / paths as f64, 1.0);
    at_most("grid barriers", launch.barriers(), 2.0);
}
