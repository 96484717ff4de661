//! What `grad` and its like take and give.

use crate::support::{devices, vector};
use gpu_fuse::{Array, Float, Matrix, Random, Scalar, Vector, bf16, fuse};
use ndarray::arr2;

#[fuse(export)]
mod losses {
    use gpu_fuse::{Scalar, Vector};

    #[fuse(inline)]
    pub fn cubes(x: &Vector<f64>) -> f64 {
        sum(x * x * x)
    }

    #[fuse(inline)]
    pub fn descend<A>(objective: impl Fn(A) -> f64, x: A, rate: f64) -> A {
        x - rate * grad(objective, x)
    }

    pub struct Line {
        pub weights: Vector<f64>,
        pub bias: Scalar<f64>,
    }
}

#[fuse(import(super::calls::losses))]
mod kernels {
    use super::losses::{self, Line};
    use gpu_fuse::Vector;

    fn doubled(x: &Vector<f64>) -> f64 {
        let mut total = sum(x);
        for _ in 0..2 {
            total *= 2.0;
        }
        total
    }

    pub fn by_name(x: &Vector<f64>, flag: bool) -> (Vector<f64>, Vector<f64>, Vector<f64>, Vector<f64>) {
        let chosen = if flag { grad(doubled, x) } else { x };
        (chosen, grad(losses::cubes, x), grad(norm, x), losses::descend(|x| dot(x, x), x, 0.25))
    }

    pub fn of_struct(line: &Line, x: &Vector<f64>) -> Line {
        grad(|line| (dot(line.weights, x) + line.bias).powi(2), line)
    }

    pub fn step(line: &mut Line, x: &Vector<f64>) {
        let slope = grad(|line: &Line| dot(line.weights, x) * line.bias, line);
        line.weights -= slope.weights;
        line.bias -= slope.bias;
    }
}

#[test]
fn the_function_may_be_a_helper_an_import_or_a_built_in() {
    for device in devices() {
        let got = kernels::by_name(&vector(&device, &[3.0, 4.0]), true).unwrap();
        expect!(got => [4.0, 4.0], [27.0, 48.0], [0.6, 0.8], [1.5, 2.0]; 1e-15);
    }
}

#[test]
fn a_struct_has_a_struct_for_its_gradient() {
    for device in devices() {
        let (weights, bias) = (vector(&device, &[1.0, 2.0]), Scalar::new(&device, 3.0).unwrap());
        let (mut line, x) = (losses::Line { weights, bias }, vector(&device, &[3.0, 4.0]));
        let slope = kernels::of_struct(&line, &x).unwrap();
        expect!((slope.weights, slope.bias) => [84.0, 112.0], 28.0);
        kernels::step(&mut line, &x).unwrap();
        expect!((line.weights, line.bias) => [-8.0, -10.0], -8.0);
    }
}

#[fuse]
fn of_tuple(m: &Matrix<f64>, x: &Vector<f32>, k: f64) -> (f64, Matrix<f64>, Vector<f32>, f64, Vector<f32>) {
    let (value, (of_m, (of_x, of_k), unused)) =
        value_and_grad(|(m, (y, k), _)| k * sum(dot(m, (y * x) as f64)), (m, (x, k), x));
    (value, of_m, of_x, of_k, unused)
}

#[test]
fn a_tuple_may_mix_ranks_types_and_host_numbers() {
    for device in devices() {
        let m = Matrix::from_shape(&device, [2, 2], &[1.0, 2.0, 3.0, 4.0]).unwrap();
        let got = of_tuple(&m, &vector(&device, &[1.0, 2.0]), 2.0).unwrap();
        expect!(got => 56.0, arr2(&[[2.0, 8.0], [2.0, 8.0]]), [8.0, 24.0], 28.0, [0.0, 0.0]);
    }
}

#[fuse]
fn weighted(x: &Vector<f64>, v: &Vector<f64>) -> (Vector<f64>, Vector<f64>, Vector<f64>) {
    let of_pair = vjp(|x| (x * x, sum(x)), x, (v, 10.0));
    (vjp(|x| x * x * stop_gradient(x), x, v), of_pair, vjp(|x| grad(|x| prod(x), x), x, v))
}

#[test]
fn vjp_weights_each_result() {
    for device in devices() {
        let got = weighted(&vector(&device, &[2.0, 3.0]), &vector(&device, &[1.0, -1.0])).unwrap();
        expect!(got => [8.0, -18.0], [14.0, 4.0], [-1.0, 1.0]);
    }
}

#[fuse]
fn generic<T: Float, const R: usize>(x: &Array<T, R>) -> Array<T, R> {
    let f = |x| {
        let mut y = x;
        for _ in 0..2 {
            y = y * y;
        }
        sum(y)
    };
    grad(f, x)
}

#[test]
fn any_float_and_any_rank_will_do() {
    for device in devices() {
        expect!(generic(&vector(&device, &[1.5, -2.0].map(bf16::from_f32))).unwrap() => [13.5, -32.0]);
        let x = Array::from_shape(&device, [1, 2, 1, 1, 1, 1], &[1.5f32, -2.0]).unwrap();
        assert_eq!(generic(&x).unwrap().to_vec().unwrap(), [13.5, -32.0]);
    }
}

#[fuse]
fn with_noise(x: &Vector<f64>, random: &mut gpu_fuse::Random) -> (f64, Vector<f64>) {
    let f = |x| {
        let mut y = x;
        for _ in 0..3 {
            y *= 1.0 + random.uniform(x.shape());
        }
        sum(y)
    };
    value_and_grad(f, x)
}

#[test]
fn the_way_back_sees_the_same_draws() {
    for device in devices() {
        let (value, slope) = with_noise(&vector(&device, &[2.0, 3.0]), &mut Random::new(1)).unwrap();
        let slope = slope.to_vec().unwrap();
        assert!(slope[0] > 1.0 && slope[0] != slope[1]);
        expect!(value => 2.0 * slope[0] + 3.0 * slope[1]; 1e-14);
    }
}

fn grad(f: fn(f64) -> f64, at: f64) -> f64 {
    f(at + 1.0) - f(at)
}

#[fuse]
fn with_own_names(x: &Vector<f64>, at: f64) -> (Vector<f64>, f64, f64) {
    let vjp = |a, b, c| a * b + c;
    let on_host = grad(f64::exp2, at);
    let scale = |t| sum(t * x);
    (vjp(x, x, x), on_host, grad(scale, at))
}

#[test]
fn a_program_keeps_its_own_functions_of_these_names() {
    for device in devices() {
        expect!(with_own_names(&vector(&device, &[2.0, 3.0]), 3.0).unwrap() => [6.0, 12.0], 8.0, 5.0);
    }
}
