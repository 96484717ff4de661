use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Matrix<f32> {
    x.windows_axis(0, 0)
}

fn main() {}
