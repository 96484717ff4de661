use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> f32 {
    trace(dot(m, m))
}

fn main() {}
