use gpu_fuse::*;

#[fuse]
fn f(t: &Array<f32, 3>, x: &Vector<f32>) -> Matrix<f32> {
    dot(t, x)
}

fn main() {}
