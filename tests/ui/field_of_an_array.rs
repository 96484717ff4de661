use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> usize {
    x.len
}

fn main() {}
