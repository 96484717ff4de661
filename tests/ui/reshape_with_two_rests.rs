use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Matrix<f32> {
    x.reshape([-1, -1])
}

fn main() {}
