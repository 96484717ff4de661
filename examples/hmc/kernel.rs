//! Hamiltonian Monte Carlo on many chains at once. Only the density is written down: the force comes from `grad`.

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Matrix, Vector};

    /// The steps of one trajectory, and their length.
    pub const LEAPS: usize = 10;
    pub const STEP: f32 = 0.14;

    /// For each column, the logarithm of its density, less a constant. It is a series in which each value is standard
    /// normal, and has this correlation with the one before.
    fn log_density(q: &Matrix<f32>, correlation: f32) -> Vector<f32> {
        let surprise = q[1..] - correlation * q[..-1];
        -0.5 * (q[0].powi(2) + (surprise * surprise).sum_axis(0) / (1.0 - correlation * correlation))
    }

    /// Moves each chain, which is a column of `q`, through so many proposals. Returns the share that was accepted.
    pub fn sample(q: &mut Matrix<f32>, correlation: f32, proposals: usize, random: &mut gpu_fuse::Random) -> f32 {
        let force = |q| grad(|q| sum(log_density(q, correlation)), q);
        let energy = |q, p| 0.5 * (p * p).sum_axis(0) - log_density(q, correlation);
        let mut accepted = zeros([q.shape()[1]]);
        for _ in 0..proposals {
            let (mut position, mut momentum) = (q, random.normal(q.shape()));
            let before = energy(position, momentum);
            for _ in 0..LEAPS {
                position += 0.5 * STEP * momentum;
                momentum += STEP * force(position);
                position += 0.5 * STEP * momentum;
            }
            let accepts = random.uniform(before.shape()) < exp(before - energy(position, momentum));
            *q = if accepts { position } else { q };
            accepted += accepts as f32;
        }
        mean(accepted) / proposals as f32
    }
}
