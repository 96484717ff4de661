use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, i: &Vector<u32>) -> Vector<usize> {
    searchsorted(x, i)
}

fn main() {}
