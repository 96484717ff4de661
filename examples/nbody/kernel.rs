use gpu_fuse::{Matrix, Vector, fuse};

/// Added to each squared distance, so that no force is infinite.
pub const SOFTENING: f32 = 0.01;

/// Advances the bodies by `dt`, with the semi-implicit Euler method.
#[fuse]
pub fn step(position: &mut Matrix<f32>, velocity: &mut Matrix<f32>, mass: &Vector<f32>, dt: f32) {
    let [_, 3] = position.shape(); // Declared, so that the coordinates stay in registers
    let towards = position - position.insert_axis(1); // [n, n, 3], and never stored
    let nearness = rsqrt((towards * towards).sum_keepdim(2) + SOFTENING);
    let acceleration = (towards * (mass.insert_axis(1) * nearness * nearness * nearness)).sum_axis(1);
    *velocity += dt * acceleration;
    *position += dt * velocity;
}
