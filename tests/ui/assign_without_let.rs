use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    y = x * 2.0;
    y
}

fn main() {}
