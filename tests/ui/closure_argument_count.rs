use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let add = |a, b| a + b;
    add(x)
}

fn main() {}
