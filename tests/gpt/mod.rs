//! The model of `examples/gpt` with random weights, and a reference for what it generates.

use crate::model::{Block, Cache, Gpt};
use crate::nn::layers::{LayerNorm, Linear, Sampling};
use gpu_fuse::{Array, Device, Vector};
use ndarray::{Array1, Array2, Axis, s};
use rand::{RngExt, SeedableRng};

pub const GREEDY: Sampling = Sampling { temperature: 1.0, top_k: 1, top_p: 1.0 };
const POSITIONS: usize = 64;

#[derive(Clone, Copy)]
pub struct Size {
    pub layers: usize,
    pub heads: usize,
    pub width: usize,
    pub tokens: usize,
}

pub fn random_model(device: &Device, Size { layers, width, tokens, .. }: Size) -> Gpt {
    fn array<const R: usize>(device: &Device, shape: [usize; R], seed: &std::cell::Cell<u64>) -> Array<f32, R> {
        let mut random = rand::rngs::StdRng::seed_from_u64(seed.replace(seed.get() + 1));
        // A product with a matrix then stays about as large as its operand.
        let limit = if R == 2 { 4.0 / (shape[R - 1] as f32).sqrt() } else { 1.0 };
        let values = Vec::from_iter((0..shape.iter().product()).map(|_| random.random_range(-limit..limit)));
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
pub fn cache(device: &Device, size: Size, room: usize) -> Cache {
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

/// `text`, with the likeliest token after it, so many times.
pub fn continued(gpt: &Gpt, heads: usize, mut text: Vec<u32>, tokens: usize) -> Vec<u32> {
    for _ in 0..tokens {
        let logits = logits(gpt, heads, &text);
        text.extend((0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).map(|token| token as u32));
    }
    text
}
