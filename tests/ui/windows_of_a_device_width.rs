use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    sum(x.windows_axis(0, argmax(x)))
}

fn main() {}
