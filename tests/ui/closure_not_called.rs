use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let gain = || 2.0;
    x * gain
}

fn main() {}
