use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let (a, b, c) = (x, x);
    a + b + c
}

fn main() {}
