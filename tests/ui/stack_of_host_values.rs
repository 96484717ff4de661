use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x * stack([1.0, -2.0, 1.0], 0)
}

fn main() {}
