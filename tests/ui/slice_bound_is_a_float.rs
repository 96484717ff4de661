use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    sum(x[..max(x)])
}

fn main() {}
