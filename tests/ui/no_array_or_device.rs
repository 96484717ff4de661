use gpu_fuse::*;

#[fuse]
fn f(n: usize) -> Vector<usize> {
    arange(n)
}

fn main() {}
