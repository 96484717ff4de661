//! Logistic regression by L-BFGS. Only the loss is written down: its gradient comes from `value_and_grad`.

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Matrix, Vector};

    /// How many of the last steps shape the next.
    const MEMORY: usize = 8;

    /// The weights that best predict the `labels`, which are 1 or -1, and the steps that it took to find them.
    pub fn fit(x: &Matrix<f64>, labels: &Vector<f64>, penalty: f64, tolerance: f64) -> (Vector<f64>, usize) {
        let loss = |w| mean(ln_1p(exp(-labels * dot(x, w)))) + 0.5 * penalty * dot(w, w);
        minimise(loss, zeros([x.shape()[1]]), tolerance, 200)
    }

    /// Steps from `start` until the gradient is no longer than `tolerance`, or for `most` steps.
    fn minimise(
        f: impl Fn(&Vector<f64>) -> f64,
        start: &Vector<f64>,
        tolerance: f64,
        most: usize,
    ) -> (Vector<f64>, usize) {
        let mut w = start;
        let (mut value, mut slope) = value_and_grad(f, w);
        // The last changes of `w` and of the gradient, in a ring. A pair whose weight is 0 has no effect.
        let (mut moves, mut turns) = (zeros([MEMORY, w.len()]), zeros([MEMORY, w.len()]));
        let (mut weights, mut scale, mut steps) = (zeros([MEMORY]), 1.0, 0);
        while steps < most && norm(slope) > tolerance {
            let (mut direction, mut parts) = (-slope, zeros([MEMORY]));
            for age in (0..MEMORY).rev() {
                let k = (steps + age) % MEMORY;
                parts[k] = weights[k] * dot(moves[k], direction);
                direction -= parts[k] * turns[k];
            }
            direction *= scale;
            for age in 0..MEMORY {
                let k = (steps + age) % MEMORY;
                direction += (parts[k] - weights[k] * dot(turns[k], direction)) * moves[k];
            }

            // The line search halves the step until it gains a share of what the slope promises.
            let (promise, mut length) = (dot(slope, direction), 1.0);
            let (mut new_value, mut new_slope) = (value, slope);
            for _ in 0..40 {
                (new_value, new_slope) = value_and_grad(f, w + length * direction);
                if new_value <= value + 1e-4 * length * promise {
                    break;
                }
                length *= 0.5;
            }

            let (step, turn, k) = (length * direction, new_slope - slope, steps % MEMORY);
            let curvature = dot(step, turn);
            (moves[k], turns[k]) = (step, turn);
            weights[k] = if curvature > 0.0 { 1.0 / curvature } else { 0.0 };
            scale = if curvature > 0.0 { curvature / dot(turn, turn) } else { scale };
            (w, value, slope, steps) = (w + step, new_value, new_slope, steps + 1);
        }
        (w, steps)
    }
}
