use gpu_fuse::*;

#[fuse(fast_math)]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x
}

fn main() {}
