use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x + [1.0, 2.0, 3.0]
}

fn main() {}
