//! Whole programs: the model of `examples/gpt` with random weights, and what it and Monte Carlo paths cost.

mod common;
mod gpt;
#[path = "../examples/gpt/src/model.rs"]
mod model;
#[path = "../examples/gpt/src/nn.rs"]
mod nn;
#[path = "../examples/pricing/kernel.rs"]
mod pricing;
mod traced;

use gpt::{GREEDY, Size, cache, continued, random_model};
use gpu_fuse::{Device, Random, Vector, fuse};
use nn::layers::{self, Sampling};
use traced::{at_most, simulator};

const TINY: Size = Size { layers: 2, heads: 3, width: 24, tokens: 50 };

#[test]
fn greedy_tokens_are_the_references_up_to_the_end_token() {
    let want = continued(&random_model(&Device::cpu(), TINY), TINY.heads, vec![7, 1, 30], 9);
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
