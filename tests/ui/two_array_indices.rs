use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>, i: &Vector<u32>) -> Vector<f32> {
    m[[i, i]]
}

fn main() {}
