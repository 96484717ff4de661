use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) {
    assert!(sum(x) > 0.0, "it is {}", sum(x));
}

fn main() {}
