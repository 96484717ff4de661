use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x
}

fn caller(m: &Matrix<f32>) -> Result<Vector<f32>> {
    f(m)
}

fn main() {}
