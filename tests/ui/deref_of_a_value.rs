use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    let mut y = x;
    *y += 1.0;
}

fn main() {}
