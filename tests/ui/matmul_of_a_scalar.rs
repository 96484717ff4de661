use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> Matrix<f32> {
    matmul(m, sum(m))
}

fn main() {}
