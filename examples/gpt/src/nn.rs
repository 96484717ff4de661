//! Layers that any network could use.

#[gpu_fuse::fuse(export)]
pub mod layers {
    use gpu_fuse::{Matrix, Vector};

    pub struct Linear {
        /// One row for each output.
        pub weight: Matrix<f32>,
        pub bias: Vector<f32>,
    }

    impl Linear {
        #[fuse(inline)]
        pub fn apply(&self, x: &Vector<f32>) -> Vector<f32> {
            dot(self.weight, x) + self.bias
        }
    }

    pub struct LayerNorm {
        pub gain: Vector<f32>,
        pub bias: Vector<f32>,
    }

    impl LayerNorm {
        #[fuse(inline)]
        pub fn apply(&self, x: &Vector<f32>, epsilon: f32) -> Vector<f32> {
            (x - mean(x)) * rsqrt(var(x) + epsilon) * self.gain + self.bias
        }
    }

    #[fuse(inline)]
    pub fn gelu<A>(x: A) -> A {
        0.5 * x * (1.0 + tanh(0.797_884_6 * (x + 0.044715 * x.powi(3))))
    }

    #[fuse(inline)]
    pub fn softmax<A>(x: A) -> A {
        let e = exp(x - x.max_keepdim(-1));
        e / e.sum_keepdim(-1)
    }

    pub struct Sampling {
        pub temperature: f32,
        pub top_k: usize,
        pub top_p: f32,
    }

    /// Draws from the `top_k` likeliest tokens, and among those from the fewest that have `top_p` of the probability.
    #[fuse(inline)]
    pub fn sample(logits: &Vector<f32>, sampling: &Sampling, random: &mut gpu_fuse::Random) -> usize {
        let (best, tokens) = logits.top_k(sampling.top_k);
        let running = cumsum(softmax(best / sampling.temperature));
        let last = searchsorted(running[..-1], sampling.top_p);
        tokens[searchsorted(running[..last], random.uniform([]) * running[last])]
    }
}
