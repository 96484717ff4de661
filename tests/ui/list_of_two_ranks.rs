use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Matrix<f32> {
    [x, sum(x)]
}

fn main() {}
