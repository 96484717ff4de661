//! GPT-2, and the loop that generates text with it.

pub use gpt2::{Block, Cache, Gpt};

#[gpu_fuse::fuse(import(crate::nn::layers))]
mod gpt2 {
    use crate::nn::layers::{LayerNorm, Linear, Sampling, gelu, sample, softmax};
    use gpu_fuse::{Array, Matrix, Vector};

    pub struct Block {
        pub before_attention: LayerNorm,
        pub queries_keys_values: Linear,
        pub projection: Linear,
        pub before_perceptron: LayerNorm,
        pub expansion: Linear,
        pub contraction: Linear,
    }

    pub struct Gpt {
        /// One row for each token. They also give the logits.
        pub tokens: Matrix<f32>,
        pub positions: Matrix<f32>,
        pub blocks: Vec<Block>,
        pub last_norm: LayerNorm,
        pub epsilon: f32,
        pub end_token: u32,
    }

    /// What attention has seen. The axes are the layer, the head, the position and the head's width.
    pub struct Cache {
        pub keys: Array<f32, 4>,
        pub values: Array<f32, 4>,
    }

    /// Adds the token at position `at` to the cache, and attends to those up to it.
    fn attend(projected: &Vector<f32>, cache: &mut Cache, layer: usize, at: usize) -> Vector<f32> {
        let [_, heads, _, width] = cache.keys.shape();
        let parts = projected.reshape([3, heads, width]);
        cache.keys[[layer, .., at]] = parts[1];
        cache.values[[layer, .., at]] = parts[2];
        let (keys, values) = (cache.keys[[layer, .., ..=at]], cache.values[[layer, .., ..=at]]);
        let scores = (keys * parts[0].insert_axis(1)).sum_axis(2) / sqrt(width as f32);
        (softmax(scores).insert_axis(2) * values).sum_axis(1).flatten()
    }

    impl Gpt {
        /// Continues the first `prompt` tokens of `text`, up to its length or the end token. Returns how many it has
        /// then.
        #[fuse]
        pub fn generate(
            &self,
            text: &mut Vector<u32>,
            prompt: usize,
            cache: &mut Cache,
            sampling: &Sampling,
            random: &mut gpu_fuse::Random,
        ) -> usize {
            let mut length = prompt;
            for next in 1..text.len() {
                let at = next - 1;
                let mut x = self.tokens[text[at]] + self.positions[at];
                for (layer, block) in self.blocks.iter().enumerate() {
                    let projected = block.queries_keys_values.apply(block.before_attention.apply(x, self.epsilon));
                    x += block.projection.apply(attend(projected, cache, layer, at));
                    let hidden = gelu(block.expansion.apply(block.before_perceptron.apply(x, self.epsilon)));
                    x += block.contraction.apply(hidden);
                }
                if next >= prompt {
                    let logits = dot(self.tokens, self.last_norm.apply(x, self.epsilon));
                    let token = sample(logits, sampling, random) as u32;
                    if token == self.end_token {
                        break;
                    }
                    text[next] = token;
                    length = next + 1;
                }
            }
            length
        }
    }
}
