use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    x[[0, 1]]
}

fn main() {}
