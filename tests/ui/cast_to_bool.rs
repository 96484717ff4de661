use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<bool> {
    x as bool
}

fn main() {}
