use gpu_fuse::*;

#[fuse]
fn f(m: &mut Matrix<f32>) {
    m.diag() = 0.0;
}

fn main() {}
