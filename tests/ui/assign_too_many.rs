use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let mut pair = (x, x);
    pair = (x, x, x);
    pair.0
}

fn main() {}
