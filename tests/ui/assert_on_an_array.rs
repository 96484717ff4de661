use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) {
    assert!(x > 0.0);
}

fn main() {}
