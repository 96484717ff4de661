use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    concatenate([x, x], 0)
}

fn main() {}
