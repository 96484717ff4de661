use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> f32 {
    det(m)
}

fn main() {}
