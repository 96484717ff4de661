use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Matrix<f32> {
    x.reshape(2, 4)
}

fn main() {}
