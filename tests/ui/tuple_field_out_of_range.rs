use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let pair = (x, x);
    pair.2
}

fn main() {}
