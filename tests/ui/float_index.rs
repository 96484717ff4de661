use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    x[1.0]
}

fn main() {}
