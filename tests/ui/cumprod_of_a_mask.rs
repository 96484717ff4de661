use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<bool> {
    cumprod(x > 0.0)
}

fn main() {}
