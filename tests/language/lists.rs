//! Slices, `Vec`s and arrays of structs and of arrays.

use crate::support::{Host, MANY, devices, each, noise, settled, upload, vector};
use gpu_fuse::{Device, Matrix, Vector, View, fuse};

#[fuse]
mod model {
    use gpu_fuse::{Matrix, Vector};

    pub struct Config {
        pub rate: f32,
    }

    pub struct Layer {
        pub weight: Matrix<f32>,
        pub gain: f32,
        pub config: Config,
        pub label: String,
    }

    impl Layer {
        #[fuse(inline)]
        fn apply(&self, x: &Vector<f32>) -> Vector<f32> {
            tanh(dot(self.weight, x)) * self.gain + self.config.rate + self.label.len() as f32
        }
    }

    pub fn looped(layers: &[Layer], x: &mut Vector<f32>) {
        for layer in layers {
            *x = layer.apply(x);
        }
    }

    pub fn backwards(layers: &[Layer], x: &mut Vector<f32>) {
        for i in (0..layers.len()).rev() {
            *x = layers[i].apply(x);
        }
    }

    pub fn unrolled(layers: &[Layer; 3], x: &Vector<f32>) -> Vector<f32> {
        let mut h = x;
        for layer in layers {
            h = layer.apply(h);
        }
        h
    }

    /// A mixture of experts, which the data choose between.
    pub fn routed(experts: &[Layer], scores: &Vector<f32>, x: &Vector<f32>) -> Vector<f32> {
        experts[argmax(scores)].apply(x)
    }

    pub struct Stage {
        pub scale: Vector<f32>,
        pub shifts: Vec<Vector<f32>>,
    }

    pub struct Pipeline {
        pub stages: Vec<Stage>,
    }

    pub fn nested(pipeline: &Pipeline, x: &mut Vector<f32>) {
        for stage in &pipeline.stages {
            for shift in &stage.shifts {
                *x += shift;
            }
            *x *= stage.scale;
        }
    }

    pub struct Parameter {
        pub value: Vector<f32>,
        pub velocity: Vector<f32>,
    }

    pub fn momentum(parameters: &mut [Parameter], gradients: &[Vector<f32>]) -> f32 {
        let mut total = 0.0;
        for (i, (parameter, gradient)) in parameters.iter_mut().zip(gradients).enumerate() {
            parameter.velocity = 0.5 * parameter.velocity + gradient;
            parameter.value -= parameter.velocity * (i + 1) as f32;
            total += sum(parameter.value);
        }
        total
    }
}

use model::*;

fn layer(device: &Device, shape: [usize; 2], k: usize) -> Layer {
    let (weight, config) = (upload(device, &(noise(shape, k as u64) / 8.0)), Config { rate: k as f32 / 4.0 });
    Layer { weight, gain: 1.0 + k as f32, config, label: "x".repeat(k % 2) }
}

fn applied(x: Host<1>, (shape, k): ([usize; 2], usize)) -> Host<1> {
    (noise(shape, k as u64) / 8.0).dot(&x).mapv(|y| y.tanh() * (1.0 + k as f64) + k as f64 / 4.0 + (k % 2) as f64)
}

#[test]
fn a_loop_goes_over_a_slice() {
    for (count, n) in each([(0, 5), (1, 1), (3, 5), (2, 130)]) {
        let (x, layers) = (noise(n, 9), (0..count).map(|k| ([n, n], k)));
        for device in devices() {
            let given = Vec::from_iter(layers.clone().map(|(shape, k)| layer(&device, shape, k)));
            let [mut a, mut b] = [(); 2].map(|()| upload(&device, &x));
            looped(&given, &mut a).and(backwards(&given, &mut b)).unwrap();
            expect!((a, b) => layers.clone().fold(x.clone(), applied), layers.clone().rev().fold(x.clone(), applied); 1e-3);
        }
    }
}

#[test]
fn the_elements_of_an_unrolled_list_may_differ() {
    let shapes = [([12, 78], 0), ([10, 12], 1), ([3, 10], 2)];
    for device in devices() {
        let (layers, mut x) = (shapes.map(|(shape, k)| layer(&device, shape, k)), upload(&device, &noise(78, 9)));
        expect!(unrolled(&layers, &x).unwrap() => shapes.into_iter().fold(noise(78, 9), applied); 1e-4);
        expect_error!(looped(&layers, &mut x) => ShapeMismatch, "layers[..].weight", "[10, 12]", "element 1");
    }
}

#[test]
fn the_device_chooses_an_element() {
    for device in devices() {
        let (experts, x) = ([0, 1, 2].map(|k| layer(&device, [4, 6], k)), upload(&device, &noise(6, 9)));
        expect!(routed(&experts, &vector(&device, &[0.0, 1.0, 5.0]), &x).unwrap() => applied(noise(6, 9), ([4, 6], 2)); 1e-5);
        let past_the_end = routed(&experts, &vector(&device, &[0.0, 1.0, 5.0, 6.0]), &x);
        expect_error!(settled(&device, past_the_end) => OutOfBounds, "3");
        expect_error!(settled(&device, routed(&[], &vector(&device, &[0.0]), &x)) => OutOfBounds);
    }
}

#[test]
fn lists_nest() {
    for device in devices() {
        let stage = |scale: f32, shifts: &[f32]| Stage {
            scale: vector(&device, &[scale, -scale]),
            shifts: shifts.iter().map(|&shift| vector(&device, &[shift; 2])).collect(),
        };
        let mut x = vector(&device, &[0.0, 1.0]);
        nested(&Pipeline { stages: vec![stage(2.0, &[1.0, 2.0]), stage(10.0, &[3.0, 4.0])] }, &mut x).unwrap();
        expect!(x => [130.0, 10.0][..]);
        let ragged = Pipeline { stages: vec![stage(2.0, &[1.0, 2.0]), stage(10.0, &[3.0])] };
        expect_error!(nested(&ragged, &mut vector(&device, &[0.0, 1.0])) => ShapeMismatch, "shifts");
    }
}

#[test]
fn the_elements_are_updated_in_place() {
    let [value, velocity, gradient] = [0, 10, 20].map(|base| move |k: u64| noise(MANY, base + k));
    for device in devices() {
        let parameter = |k| Parameter { value: upload(&device, &value(k)), velocity: upload(&device, &velocity(k)) };
        let (mut parameters, mut total) = ([0, 1, 2].map(parameter), 0.0);
        let got = momentum(&mut parameters, &[0, 1, 2].map(|k| upload(&device, &gradient(k)))).unwrap();
        for (k, parameter) in (0..).zip(parameters) {
            let velocity = velocity(k) * 0.5 + gradient(k);
            let value = value(k) - &velocity * (k + 1) as f64;
            total += value.sum();
            expect!((parameter.value, parameter.velocity) => value, velocity);
        }
        expect!(got => total; 1e-5);
    }
}

#[fuse]
fn total(parts: &[View<f32, 1>], out: &mut Vector<f32>) {
    for part in parts {
        *out += part;
    }
}

#[test]
fn views_may_lie_anywhere() {
    let x = noise(MANY + 3, 1);
    for device in devices() {
        let (whole, mut out) = (upload(&device, &x), Vector::zeros(&device, [MANY]).unwrap());
        total(&[3, 0, 1].map(|start| whole.slice_axis(0, start..start + MANY).unwrap()), &mut out).unwrap();
        expect!(out => ndarray::Array1::from_shape_fn(MANY, |i| x[i] + x[i + 1] + x[i + 3]));
    }
}

#[test]
fn a_list_that_is_too_long_is_refused() {
    for device in devices() {
        let (one, mut out) = (vector(&device, &[1.0]), vector(&device, &[0.0]));
        let parts = |count| Vec::from_iter((0..count).map(|_| one.t()));
        let error = total(&parts(5000), &mut out).unwrap_err().to_string();
        let limit = error.split("the limit is ").nth(1).and_then(|rest| rest.split(',').next()?.parse().ok()).unwrap();
        expect_error!(total(&parts(limit + 1), &mut out) => InvalidArgument, "`parts`");
        total(&parts(limit), &mut out).unwrap();
        expect!(out => [limit][..]);
        // Round this length, the offsets move from a GPU's arguments to its memory.
        (440..limit).for_each(|count| total(&parts(count), &mut out).unwrap());
        expect!(out => [(440..=limit).sum::<usize>()][..]);
    }
}

/// Each element is computed from the one before it.
#[fuse]
fn cascade(levels: &mut [Matrix<f32>]) {
    for i in 1..levels.len() {
        levels[i] += levels[i - 1].t();
    }
    levels[0] = levels[0].t() + levels[-1];
}

#[test]
fn one_element_is_written_while_another_is_read() {
    for count in each([1, 3]) {
        let mut want = Vec::from_iter((0..count).map(|k| noise([70, 70], k as u64)));
        let given = want.clone();
        (1..count).for_each(|i| want[i] = &want[i] + &want[i - 1].t());
        want[0] = &want[0].t() + &want[count - 1];
        for device in devices() {
            let mut levels = Vec::from_iter(given.iter().map(|level| upload(&device, level)));
            cascade(&mut levels).unwrap();
            levels.into_iter().zip(&want).for_each(|(level, want)| expect!(level => want));
        }
    }
}
