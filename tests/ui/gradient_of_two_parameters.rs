use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    grad(|a, b| dot(a, b), x)
}

fn main() {}
