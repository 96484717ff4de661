use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    grad(|x| (sum(x), max(x)), x)
}

fn main() {}
