use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<usize> {
    bincount(x, 10)
}

fn main() {}
