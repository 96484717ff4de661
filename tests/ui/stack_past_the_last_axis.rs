use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Matrix<f32> {
    stack([x, x], 2)
}

fn main() {}
