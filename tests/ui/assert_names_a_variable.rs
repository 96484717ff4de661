use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) {
    let total = sum(x);
    assert!(total > 0.0, "it is {total}");
}

fn main() {}
