use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vec<f32> {
    x
}

fn main() {}
