//! Schrödinger's equation on a ring, `i dψ/dt = -ψ''/2 + Vψ`, by the method of Runge and Kutta.

use gpu_fuse::{Complex, Vector, fuse};

/// The points are a unit apart. Returns the probability of the ring's second half.
#[fuse]
pub fn evolve(psi: &mut Vector<Complex<f64>>, potential: &Vector<f64>, dt: f64, steps: usize) -> f64 {
    let slope = |p| {
        let curvature = p.roll_axis(0, 1) + p.roll_axis(0, -1) - 2.0 * p;
        Complex::new(0.0, -1.0) * (potential * p - 0.5 * curvature)
    };
    for _ in 0..steps {
        let k1 = slope(psi);
        let k2 = slope(psi + 0.5 * dt * k1);
        let k3 = slope(psi + 0.5 * dt * k2);
        let k4 = slope(psi + dt * k3);
        *psi += dt / 6.0 * (k1 + 2.0 * (k2 + k3) + k4);
    }
    sum(psi[psi.len() / 2..].norm_sqr())
}
