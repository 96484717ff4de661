use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, m: &Matrix<f32>) -> Matrix<f32> {
    concat([m, x], 0)
}

fn main() {}
