use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    zeros([count_true(x > 0.0)])
}

fn main() {}
