use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> Matrix<f32> {
    sort(m, 0)
}

fn main() {}
