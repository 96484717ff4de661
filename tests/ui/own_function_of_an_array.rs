use gpu_fuse::*;

fn squash(x: f32) -> f32 {
    x / (1.0 + x.abs())
}

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    squash(x)
}

fn main() {}
