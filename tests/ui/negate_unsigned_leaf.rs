use gpu_fuse::*;

const N: usize = 4;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x * (-N as f32)
}

fn main() {}
