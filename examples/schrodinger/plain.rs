//! The same steps in plain loops, and where they start.

use gpu_fuse::Complex;

type Z = Complex<f64>;

/// A packet that moves to the right, and a barrier in the middle of the ring, a little higher than its energy.
pub fn start(n: usize) -> (Vec<Z>, Vec<f64>) {
    let (centre, width) = (0.4 * n as f64, n as f64 / 50.0);
    let height = (2.0 * std::f64::consts::PI * width * width).powf(-0.25);
    let packet = |x: f64| Z::from_polar(height * (-((x - centre) / (2.0 * width)).powi(2)).exp(), x);
    let barrier = |i: usize| if i.abs_diff(n / 2) <= 1 { 0.55 } else { 0.0 };
    (0..n).map(|i| (packet(i as f64), barrier(i))).unzip()
}

fn slope(p: &[Z], potential: &[f64], out: &mut [Z]) {
    let (n, at) = (p.len(), |left: Z, p: Z, right: Z, v: f64| -Z::I * (v * p - 0.5 * (left + right - 2.0 * p)));
    for ((out, p), &v) in out[1..].iter_mut().zip(p.windows(3)).zip(&potential[1..]) {
        *out = at(p[0], p[1], p[2], v);
    }
    out[0] = at(p[n - 1], p[0], p[1], potential[0]);
    out[n - 1] = at(p[n - 2], p[n - 1], p[0], potential[n - 1]);
}

pub fn evolve(psi: &mut [Z], potential: &[f64], dt: f64, steps: usize) -> f64 {
    let [mut k, mut trial, mut total] = [(); 3].map(|()| psi.to_vec());
    for _ in 0..steps {
        trial.copy_from_slice(psi);
        total.copy_from_slice(psi);
        for (weight, ahead) in [(1.0, 0.5), (2.0, 0.5), (2.0, 1.0), (1.0, 0.0)] {
            slope(&trial, potential, &mut k);
            for (((trial, total), &psi), &k) in trial.iter_mut().zip(&mut total).zip(&*psi).zip(&k) {
                (*trial, *total) = (psi + ahead * dt * k, *total + weight * dt / 6.0 * k);
            }
        }
        psi.copy_from_slice(&total);
    }
    psi[psi.len() / 2..].iter().map(Z::norm_sqr).sum()
}
