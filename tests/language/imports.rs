//! Functions and structs that one module exports and another inlines.

use crate::support::{MANY, devices, noise, upload, vector};
use gpu_fuse::{Matrix, Vector, fuse};
use ndarray::Axis;

#[fuse(export)]
pub mod nn {
    use gpu_fuse::{Array, Float, Matrix, Vector};

    pub struct Linear {
        pub weight: Matrix<f32>,
        pub bias: Vector<f32>,
    }

    impl Linear {
        #[fuse]
        pub fn apply(&self, x: &Vector<f32>) -> Vector<f32> {
            dot(self.weight, x) + self.bias
        }

        pub fn outputs(&self) -> usize {
            self.bias.len()
        }
    }

    const LEAK: f32 = 0.125;

    fn square<A>(x: A) -> A {
        x * x
    }

    #[fuse(inline)]
    pub fn silu<A>(x: A) -> A {
        x * sigmoid(x)
    }

    #[fuse(inline)]
    pub fn leaky<A>(x: A) -> A {
        if x > 0.0 { x } else { LEAK * x }
    }

    #[fuse(inline)]
    pub fn twice<A>(f: impl Fn(A) -> A, x: A) -> A {
        f(f(x))
    }

    #[fuse(inline)]
    pub fn centred<T: Float, const R: usize>(x: &Array<T, R>) -> Array<T, R> {
        x - x.mean_keepdim(-1)
    }

    pub fn energy(x: &Vector<f32>) -> f32 {
        sum(square(x))
    }

    pub fn decay(x: &mut Vector<f32>, rate: f32, steps: usize) {
        for _ in 0..steps {
            *x *= rate;
        }
    }
}

fn silu(x: f64) -> f64 {
    x / (1.0 + (-x).exp())
}

#[fuse(import(nn))]
fn forward(layers: &[nn::Linear], x: &Vector<f32>) -> Vector<f32> {
    let mut h = x;
    for layer in layers {
        h = nn::silu(layer.apply(h));
    }
    h
}

#[test]
fn a_network_is_one_launch() {
    let (x, weights) = (noise(70, 1), [2, 3, 4].map(|seed| (noise([70, 70], seed) / 16.0, noise(70, seed + 9))));
    let want = weights.iter().fold(x.clone(), |h, (weight, bias)| (weight.dot(&h) + bias).mapv(silu));
    for device in devices() {
        let layer = |(weight, bias): &_| nn::Linear { weight: upload(&device, weight), bias: upload(&device, bias) };
        let (layers, x) = (weights.each_ref().map(layer), upload(&device, &x));
        assert_eq!(gpu_fuse::explain(|| forward(&layers, &x)).1.kernels().len(), 1);
        expect!(forward(&layers, &x).unwrap() => want; 1e-4);
        expect!(layers[0].apply(&x).unwrap() => weights[0].0.dot(&noise(70, 1)) + &weights[0].1; 1e-5);
        assert_eq!(layers[0].outputs(), 70);
    }
}

#[fuse(import(crate::imports::nn))]
fn of_any_rank(m: &Matrix<f32>, v: &Vector<f64>, k: f32) -> (Matrix<f32>, Vector<f64>, Matrix<f32>, f32) {
    (nn::leaky(m), nn::centred(v), nn::twice(|x| x * k.sqrt() + 1.0, nn::centred(m)), nn::leaky(k - 20.0))
}

#[test]
fn an_inlined_function_takes_any_rank_and_closures() {
    let (m, v) = (noise([3, 64], 1), noise(MANY, 2));
    let centred = &m - &m.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    for device in devices() {
        expect!(of_any_rank(&upload(&device, &m), &upload(&device, &v), 4.0).unwrap() =>
            m.mapv(|x| x.max(x / 8.0)), &v - v.mean().unwrap(), &centred * 4.0 + 3.0, -2.0; 1e-6);
    }
}

#[fuse(import(self::nn))]
fn cool(x: &mut Vector<f32>, limit: f32) -> usize {
    let mut turns = 0;
    while nn::energy(x) > limit {
        nn::decay(x, 0.5, 2);
        turns += 1;
    }
    turns
}

#[test]
fn an_exported_kernel_can_be_launched_or_inlined() {
    for device in devices() {
        let mut x = vector(&device, &[48.0, 64.0]);
        assert_eq!(nn::energy(&x), Ok(6400.0));
        assert_eq!(cool(&mut x, 25.0), Ok(2));
        expect!(x => [3.0, 4.0][..]);
    }
}

/// Its host expressions use names that are private to it, and that its importers also have.
#[fuse(export)]
pub mod physics {
    use gpu_fuse::Vector;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    pub static ASKED: AtomicUsize = AtomicUsize::new(0);
    const GRAVITY: f64 = 8.0;

    mod table {
        pub fn drag(medium: &str) -> f64 {
            medium.len() as f64
        }
    }

    pub struct Settings {
        pub medium: String,
        mass: f64,
    }

    impl Settings {
        pub fn new(medium: &str, mass: f64) -> Self {
            Settings { medium: medium.into(), mass }
        }
    }

    #[fuse(inline)]
    pub fn force(v: &Vector<f64>, settings: &Settings) -> Vector<f64> {
        let _ = ASKED.fetch_add(1, Relaxed);
        settings.mass * GRAVITY - table::drag(&settings.medium) * v + f64::from(u8::try_from(v.len()).unwrap())
    }
}

const GRAVITY: f64 = 1000.0;

mod table {
    pub fn drag(_: &str) -> f64 {
        100.0
    }
}

#[fuse(import(physics))]
fn fall(v: &Vector<f64>, settings: &physics::Settings) -> Vector<f64> {
    physics::force(v, settings) + GRAVITY + table::drag("")
}

#[test]
fn a_host_expression_means_what_it_does_where_it_is_written() {
    for (calls, device) in (1..).zip(devices()) {
        let settings = physics::Settings::new("air", 2.0);
        expect!(fall(&vector(&device, &[1.0, 2.0]), &settings).unwrap() => [1115.0, 1112.0][..]);
        assert_eq!(physics::ASKED.load(std::sync::atomic::Ordering::Relaxed), calls);
    }
}

#[fuse(export, import(nn))]
pub mod blocks {
    use super::nn::{Linear, leaky};
    use gpu_fuse::Vector;

    const SKIP: f32 = 2.0;

    pub struct Residual {
        pub inner: Linear,
        gain: f32,
    }

    impl Residual {
        pub fn new(inner: Linear, gain: f32) -> Self {
            Residual { inner, gain }
        }

        #[fuse(inline)]
        pub fn apply(&self, x: &Vector<f32>) -> Vector<f32> {
            SKIP * x + self.gain * leaky(self.inner.apply(x))
        }
    }
}

mod elsewhere {
    #[gpu_fuse::fuse(import(super::blocks))]
    pub mod model {
        use crate::imports::blocks::*;
        use gpu_fuse::Vector;

        pub fn run(blocks: &[Residual], x: &mut Vector<f32>) {
            for block in blocks {
                *x = block.apply(x);
            }
        }
    }
}

#[test]
fn an_exported_module_imports_others() {
    for device in devices() {
        let block = |gain| {
            let weight = Matrix::from_shape(&device, [2, 2], &[0.0, 1.0, -8.0, 0.0]).unwrap();
            blocks::Residual::new(nn::Linear { weight, bias: vector(&device, &[1.0, 0.0]) }, gain)
        };
        let mut x = vector(&device, &[1.0, 2.0]);
        elsewhere::model::run(&[block(1.0), block(10.0)], &mut x).unwrap();
        expect!(x => [50.0, -44.0][..]);
    }
}

#[fuse(export)]
pub mod first {
    #[fuse(inline)]
    pub fn shift<A>(x: A) -> A {
        x + 1.0
    }
}

#[fuse(export)]
pub mod second {
    #[fuse(inline)]
    pub fn shift<A>(x: A) -> A {
        x + 10.0
    }

    /// It has a built-in's name.
    #[fuse(inline)]
    pub fn sum<A>(x: A) -> A {
        x * 2.0
    }
}

#[fuse(import(first, second))]
mod both {
    use super::first::shift;
    use super::second::{self, shift as far};
    use gpu_fuse::Vector;

    pub fn shifted(x: &Vector<f32>) -> (Vector<f32>, Vector<f32>, Vector<f32>, f32) {
        (shift(x), far(x), second::sum(x), sum(x))
    }
}

#[test]
fn names_are_found_as_in_rust() {
    for device in devices() {
        expect!(both::shifted(&vector(&device, &[1.0, 2.0])).unwrap() =>
            [2.0, 3.0][..], [11.0, 12.0][..], [2.0, 4.0][..], 3.0);
    }
}

#[fuse(export)]
pub mod solvers {
    use gpu_fuse::{Float, Vector};

    /// Conjugate gradients, for any operator.
    #[fuse(inline)]
    pub fn cg<T: Float>(
        apply: impl Fn(&Vector<T>) -> Vector<T>,
        b: &Vector<T>,
        x: &mut Vector<T>,
        tolerance: T,
    ) -> usize {
        let mut r = b - apply(x);
        let (mut p, mut rr, mut turns) = (r, dot(r, r), 0);
        while sqrt(rr) > tolerance && turns < b.len().pow(2) {
            let q = apply(p);
            let alpha = rr / dot(p, q);
            *x += alpha * p;
            r -= alpha * q;
            let next = dot(r, r);
            (p, rr) = (r + next / rr * p, next);
            turns += 1;
        }
        turns
    }
}

struct Grid {
    diagonal: f64,
}

#[fuse(import(solvers))]
fn poisson(b: &Vector<f64>, x: &mut Vector<f64>, grid: &Grid) -> usize {
    solvers::cg(|p| grid.diagonal * p - p.roll_axis(0, 1) - p.roll_axis(0, -1), b, x, 1e-12)
}

#[test]
fn a_solver_is_given_its_operator() {
    let want = noise(40, 1);
    let b = ndarray::Array1::from_shape_fn(40, |i| 3.0 * want[i] - want[(i + 1) % 40] - want[(i + 39) % 40]);
    for device in devices() {
        let mut x = Vector::zeros(&device, [40]).unwrap();
        assert!(poisson(&upload(&device, &b), &mut x, &Grid { diagonal: 3.0 }).unwrap() <= 40);
        expect!(x => want; 1e-10);
    }
}
