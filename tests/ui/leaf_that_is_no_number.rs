use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, rate: Option<f32>) -> Vector<f32> {
    x * rate
}

fn main() {}
