use gpu_fuse::{Scalar, Vector, fuse};

pub struct Adam {
    pub rate: f32,
    pub beta1: f32,
    pub beta2: f32,
    pub epsilon: f32,
    /// A longer gradient is scaled down to this norm.
    pub max_norm: f32,
}

impl Adam {
    pub const USUAL: Self = Adam { rate: 0.01, beta1: 0.9, beta2: 0.999, epsilon: 1e-8, max_norm: 1.0 };

    /// Takes step `t`, counted from 1, in place. Returns the gradient's norm, which never leaves the device.
    #[fuse]
    pub fn step(
        &self,
        t: i32,
        gradient: &Vector<f32>,
        weights: &mut Vector<f32>,
        m: &mut Vector<f32>,
        v: &mut Vector<f32>,
    ) -> Scalar<f32> {
        let length = norm(gradient);
        let g = gradient * min(self.max_norm / length, 1.0);
        *m = self.beta1 * m + (1.0 - self.beta1) * g;
        *v = self.beta2 * v + (1.0 - self.beta2) * g * g;
        let m_hat = m / (1.0 - powi(self.beta1, t));
        let v_hat = v / (1.0 - powi(self.beta2, t));
        *weights -= self.rate * m_hat / (sqrt(v_hat) + self.epsilon);
        length
    }
}
