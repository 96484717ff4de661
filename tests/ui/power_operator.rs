use gpu_fuse::*;

#[fuse]
#[rustfmt::skip]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x ** 2.0
}

fn main() {}
