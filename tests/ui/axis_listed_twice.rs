use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> Vector<f32> {
    sum(m.sum_keepdim([1, -1])) * m[0]
}

fn main() {}
