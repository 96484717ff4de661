use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let mut total = 0.0;
    total += x;
    total
}

fn main() {}
