use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    grad(sum(x * x), x)
}

fn main() {}
