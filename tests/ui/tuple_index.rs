use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> f32 {
    m[(0, 1)]
}

fn main() {}
