use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> Matrix<f32> {
    m.tril(0.5)
}

fn main() {}
