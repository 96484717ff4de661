use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, rate: f32) -> Vector<f32> {
    x * rat
}

fn main() {}
