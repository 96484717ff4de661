use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> Matrix<f32> {
    dot(m, eye(3))
}

fn main() {}
