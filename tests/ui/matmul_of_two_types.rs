use gpu_fuse::*;

#[fuse]
fn f(a: &Matrix<f32>, b: &Matrix<f64>) -> Matrix<f32> {
    matmul(a, b)
}

fn main() {}
