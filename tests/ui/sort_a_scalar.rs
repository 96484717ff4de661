use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    sort(sum(x))
}

fn main() {}
