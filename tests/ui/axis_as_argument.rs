use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> Vector<f32> {
    m.sum(1)
}

fn main() {}
