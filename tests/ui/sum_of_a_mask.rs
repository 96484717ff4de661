use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> usize {
    sum(x > 0.0)
}

fn main() {}
