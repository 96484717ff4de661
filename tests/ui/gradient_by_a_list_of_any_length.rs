use gpu_fuse::*;

#[fuse]
fn f(xs: &[Vector<f32>]) -> Vector<f32> {
    grad(|xs| sum(xs[0]), xs)[0]
}

fn main() {}
