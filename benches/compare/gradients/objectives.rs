//! Five objectives, each three times: its value alone, with `value_and_grad`, and with a gradient derived by hand.

#[gpu_fuse::fuse]
pub mod logistic {
    use gpu_fuse::{Matrix, Scalar, Vector};

    fn loss(w: &Vector<f32>, x: &Matrix<f32>, y: &Vector<f32>) -> f32 {
        mean(ln_1p(exp(-y * dot(x, w))))
    }

    pub fn alone(w: &Vector<f32>, x: &Matrix<f32>, y: &Vector<f32>, value: &mut Scalar<f32>) {
        *value = loss(w, x, y);
    }

    pub fn automatic(
        w: &Vector<f32>,
        x: &Matrix<f32>,
        y: &Vector<f32>,
        value: &mut Scalar<f32>,
        of_w: &mut Vector<f32>,
    ) {
        (*value, *of_w) = value_and_grad(|w| loss(w, x, y), w);
    }

    pub fn by_hand(w: &Vector<f32>, x: &Matrix<f32>, y: &Vector<f32>, value: &mut Scalar<f32>, of_w: &mut Vector<f32>) {
        let e = exp(-y * dot(x, w));
        *value = mean(ln_1p(e));
        *of_w = dot(-y * e / (1.0 + e), x) / y.len() as f32;
    }
}

#[gpu_fuse::fuse]
pub mod rosenbrock {
    use gpu_fuse::{Scalar, Vector};

    fn valley(x: &Vector<f32>) -> f32 {
        sum(100.0 * (x[1..] - x[..-1].powi(2)).powi(2) + (1.0 - x[..-1]).powi(2))
    }

    pub fn alone(x: &Vector<f32>, value: &mut Scalar<f32>) {
        *value = valley(x);
    }

    pub fn automatic(x: &Vector<f32>, value: &mut Scalar<f32>, of_x: &mut Vector<f32>) {
        (*value, *of_x) = value_and_grad(valley, x);
    }

    pub fn by_hand(x: &Vector<f32>, value: &mut Scalar<f32>, of_x: &mut Vector<f32>) {
        let (before, own, after) = (x[..-2], x[1..-1], x[2..]);
        *value = valley(x);
        of_x[1..-1] = 200.0 * (own - before * before) - 400.0 * own * (after - own * own) - 2.0 * (1.0 - own);
        of_x[0] = -400.0 * x[0] * (x[1] - x[0] * x[0]) - 2.0 * (1.0 - x[0]);
        of_x[-1] = 200.0 * (x[-1] - x[-2] * x[-2]);
    }
}

/// The objective weights the norm's result by `v`, as the layers after it would.
#[gpu_fuse::fuse]
pub mod layer_norm {
    use gpu_fuse::{Matrix, Scalar, Vector};

    pub struct Layer {
        pub x: Matrix<f32>,
        pub gain: Vector<f32>,
        pub bias: Vector<f32>,
    }

    fn weighted(layer: &Layer, v: &Matrix<f32>) -> f32 {
        let normal = (layer.x - layer.x.mean_keepdim(1)) * rsqrt(layer.x.var_keepdim(1) + 1e-5);
        sum((normal * layer.gain + layer.bias) * v)
    }

    pub fn alone(layer: &Layer, v: &Matrix<f32>, value: &mut Scalar<f32>) {
        *value = weighted(layer, v);
    }

    pub fn automatic(layer: &Layer, v: &Matrix<f32>, value: &mut Scalar<f32>, gradient: &mut Layer) {
        (*value, *gradient) = value_and_grad(|layer| weighted(layer, v), layer);
    }

    pub fn by_hand(layer: &Layer, v: &Matrix<f32>, value: &mut Scalar<f32>, gradient: &mut Layer) {
        let factor = rsqrt(layer.x.var_keepdim(1) + 1e-5);
        let (normal, g) = ((layer.x - layer.x.mean_keepdim(1)) * factor, v * layer.gain);
        *value = sum((normal * layer.gain + layer.bias) * v);
        gradient.x = factor * (g - g.mean_keepdim(1) - normal * (g * normal).mean_keepdim(1));
        gradient.gain = (v * normal).sum_axis(0);
        gradient.bias = v.sum_axis(0);
    }
}

#[gpu_fuse::fuse]
pub mod cross_entropy {
    use gpu_fuse::{Matrix, Scalar, Vector};

    fn loss(z: &Matrix<f32>, labels: &Vector<u32>) -> f32 {
        let shifted = z - z.max_keepdim(1);
        mean(ln(exp(shifted).sum_axis(1)) - shifted[[arange(labels.len()), labels]])
    }

    pub fn alone(z: &Matrix<f32>, labels: &Vector<u32>, value: &mut Scalar<f32>) {
        *value = loss(z, labels);
    }

    pub fn automatic(z: &Matrix<f32>, labels: &Vector<u32>, value: &mut Scalar<f32>, of_z: &mut Matrix<f32>) {
        (*value, *of_z) = value_and_grad(|z| loss(z, labels), z);
    }

    pub fn by_hand(z: &Matrix<f32>, labels: &Vector<u32>, value: &mut Scalar<f32>, of_z: &mut Matrix<f32>) {
        let [rows, classes] = z.shape();
        let e = exp(z - z.max_keepdim(1));
        let is_label = arange(classes) as u32 == labels.insert_axis(1);
        *value = loss(z, labels);
        *of_z = (e * recip(e.sum_keepdim(1)) - is_label as f32) * recip(rows as f32);
    }
}

/// The softened potential energy of all pairs.
#[gpu_fuse::fuse]
pub mod n_body {
    use gpu_fuse::{Matrix, Scalar, Vector};

    fn energy(p: &Matrix<f32>, mass: &Vector<f32>) -> f32 {
        let [_, 3] = p.shape();
        let d = p.insert_axis(1) - p;
        -0.5 * sum(mass.insert_axis(1) * mass / sqrt((d * d).sum_axis(2) + 0.01))
    }

    pub fn alone(p: &Matrix<f32>, mass: &Vector<f32>, value: &mut Scalar<f32>) {
        *value = energy(p, mass);
    }

    pub fn automatic(p: &Matrix<f32>, mass: &Vector<f32>, value: &mut Scalar<f32>, of_p: &mut Matrix<f32>) {
        (*value, *of_p) = value_and_grad(|p| energy(p, mass), p);
    }

    pub fn by_hand(p: &Matrix<f32>, mass: &Vector<f32>, value: &mut Scalar<f32>, of_p: &mut Matrix<f32>) {
        let d = p.insert_axis(1) - p;
        let inverse = rsqrt((d * d).sum_axis(2) + 0.01);
        *value = energy(p, mass);
        *of_p = mass.insert_axis(1) * ((mass * inverse * inverse * inverse).insert_axis(2) * d).sum_axis(1);
    }
}
