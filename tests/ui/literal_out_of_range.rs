use gpu_fuse::*;

#[fuse]
fn f(n: &Vector<u8>) -> Vector<u8> {
    n + 256
}

fn main() {}
