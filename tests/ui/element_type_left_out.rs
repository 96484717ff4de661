use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<_>) -> Vector<f32> {
    x
}

fn main() {}
