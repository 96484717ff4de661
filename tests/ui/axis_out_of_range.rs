use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> Vector<f32> {
    m.sum_axis(2)
}

fn main() {}
