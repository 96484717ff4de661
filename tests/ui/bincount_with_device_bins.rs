use gpu_fuse::*;

#[fuse]
fn f(i: &Vector<u32>) -> usize {
    max(bincount(i, max(i) + 1))
}

fn main() {}
