//! A name that the language has gained leaves the user's own functions and methods as they are.

use crate::support::{devices, vector};
use gpu_fuse::{Vector, fuse};

fn sort(t: f32) -> f32 {
    t + 1.0
}

fn eye(n: usize) -> f32 {
    n as f32
}

fn linspace(a: f32, b: f32, n: usize) -> f32 {
    (b - a) / n as f32
}

fn concat(parts: [f32; 2], axis: usize) -> f32 {
    parts[axis]
}

struct Layer(f32);

impl Layer {
    fn flatten(&self) -> f32 {
        self.0
    }

    fn top_k(&self, k: usize) -> f32 {
        self.0 * k as f32
    }
}

#[fuse]
fn on_the_host(x: &Vector<f32>, t: f32, layer: &Layer, maybe: Option<Option<f32>>) -> Vector<f32> {
    let step = linspace(0.0, t, x.len()) + eye(x.len());
    sort(x) * sort(t) + step + concat([t, 5.0], 1) + layer.flatten() + layer.top_k(2) + maybe.flatten().unwrap()
}

#[fuse]
fn closures(x: &Vector<f32>) -> Vector<f32> {
    let sort = |y| y * 2.0;
    let matmul = |a, b| a - b;
    matmul(sort(x), x)
}

#[fuse]
mod helpers {
    use gpu_fuse::Vector;

    fn cummax(x: &Vector<f32>) -> Vector<f32> {
        x + 1.0
    }

    fn tril(x: &Vector<f32>) -> Vector<f32> {
        x * 10.0
    }

    pub fn own(x: &Vector<f32>) -> Vector<f32> {
        cummax(x).tril()
    }
}

mod renamed {
    use gpu_fuse::{self as fusing, Matrix, fuse};

    #[fuse(crate = fusing)]
    pub fn shifted(m: &Matrix<f32>) -> Matrix<f32> {
        m + fusing::eye(m.shape()[0])
    }
}

#[test]
fn the_users_own_names_win() {
    for device in devices() {
        let x = vector(&device, &[2.0, 1.0]);
        expect!(on_the_host(&x, 4.0, &Layer(10.0), Some(Some(100.0))).unwrap() => [144.0, 149.0][..]);
        expect!(closures(&x).unwrap() => [2.0, 1.0][..]);
        expect!(helpers::own(&x).unwrap() => [30.0, 20.0][..]);
        let m = gpu_fuse::Matrix::from_shape(&device, [1, 1], &[2.0]).unwrap();
        expect!(renamed::shifted(&m).unwrap() => ndarray::arr2(&[[3.0]]));
    }
}
