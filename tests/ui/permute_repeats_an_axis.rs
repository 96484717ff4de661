use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> Matrix<f32> {
    m.permute([0, 0])
}

fn main() {}
