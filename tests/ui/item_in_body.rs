use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    const GAIN: f32 = 2.0;
    x * GAIN
}

fn main() {}
