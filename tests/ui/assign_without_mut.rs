use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let y = x * 2.0;
    y += 1.0;
    y
}

fn main() {}
