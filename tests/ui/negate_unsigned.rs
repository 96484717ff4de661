use gpu_fuse::*;

#[fuse]
fn f(n: &Vector<u32>) -> Vector<u32> {
    -n
}

fn main() {}
