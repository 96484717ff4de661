use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    let tail = &mut x[1..];
    *tail = 0.0;
}

fn main() {}
