//! The `gpt` example, with random weights. At a width of 768 it has the shape of DistilGPT2.

#[path = "../../../tests/gpt/mod.rs"]
mod weights;

use crate::check::Answer;
use crate::common::Outcome;
use crate::problem::{FUSED, Problem};
use gpu_fuse::{Random, Vector};
use weights::{GREEDY, Size, cache, continued, random_model};

const TOKENS: usize = 8;

struct Text(Vector<u32>);

impl Answer for Text {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        Ok(f64::from(!self.0.to_vec()?.into_iter().map(f64::from).eq(expected[0].iter().copied())))
    }
}

/// The size is the square of the width.
pub fn run(problem: &mut Problem) -> Outcome {
    let (device, width) = (problem.device.clone(), problem.side().div_ceil(12) * 12);
    let size = Size { layers: width.div_ceil(128), heads: 12, width, tokens: 50257 * width * width / (768 * 768) };
    let (gpt, mut cache) = (random_model(&device, size), cache(&device, size, TOKENS));
    problem.expect::<f32>(|| vec![continued(&gpt, size.heads, vec![0], TOKENS).into_iter().map(f64::from).collect()]);
    problem.in_place(
        FUSED,
        || Vector::zeros(&device, [1 + TOKENS]).map(Text),
        |text| gpt.generate(&mut text.0, 1, &mut cache, &GREEDY, &mut Random::new(0)).map(drop),
    );
    Ok(())
}
