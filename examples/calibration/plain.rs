//! The simulation in plain Rust, which stands in for the measurement.

pub fn simulate(start: &[f64], diffusivity: f64, steps: usize) -> Vec<f64> {
    let mut u = start.to_vec();
    for _ in 0..steps {
        let old = u.clone();
        for (new, near) in u[1..].iter_mut().zip(old.windows(3)) {
            *new += diffusivity * (1.0 + near[1]) * (near[2] - 2.0 * near[1] + near[0]);
        }
    }
    u
}
