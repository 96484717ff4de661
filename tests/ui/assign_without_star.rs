use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    x = x * 2.0;
}

fn main() {}
