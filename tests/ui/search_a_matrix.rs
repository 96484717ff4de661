use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, m: &Matrix<f32>) -> Vector<usize> {
    searchsorted(m, x)
}

fn main() {}
