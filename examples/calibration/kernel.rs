//! Finds a rod's diffusivity from its temperatures at two times, by the gradient through a whole simulation.

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::Vector;

    /// The temperatures after so many time steps. Hot parts conduct better, and the ends are held. The steps are stable
    /// for temperatures up to 1 and a diffusivity up to 0.25.
    fn simulate(start: &Vector<f64>, diffusivity: f64, steps: usize) -> Vector<f64> {
        let mut u = start;
        for _ in 0..steps {
            u[1..-1] += diffusivity * (1.0 + u[1..-1]) * (u[2..] - 2.0 * u[1..-1] + u[..-2]);
        }
        u
    }

    /// The diffusivity that best takes `start` to `end`, and how many gradients it took. This is the secant method, on
    /// the derivative of the misfit.
    pub fn fit(start: &Vector<f64>, end: &Vector<f64>, steps: usize, guess: f64) -> (f64, usize) {
        let misfit = |diffusivity| mean((simulate(start, diffusivity, steps) - end).powi(2));
        let (mut diffusivity, mut change, mut last_slope, mut gradients) = (guess, 0.1 * guess, 0.0, 0);
        while gradients < 50 && abs(change) > 1e-9 {
            let slope = grad(misfit, diffusivity);
            if gradients > 0 {
                change *= slope / (last_slope - slope);
            }
            change = clamp(diffusivity + change, 0.5 * diffusivity, 0.25) - diffusivity;
            (diffusivity, last_slope, gradients) = (diffusivity + change, slope, gradients + 1);
        }
        (diffusivity, gradients)
    }
}
