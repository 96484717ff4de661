use gpu_fuse::*;

#[fuse]
fn double(x: &Vector<f32>) -> Vector<f32> {
    2.0 * x
}

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    double(x) + 1.0
}

fn main() {}
