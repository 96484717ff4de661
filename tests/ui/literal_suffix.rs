use gpu_fuse::*;

#[fuse]
fn f(n: &Vector<i32>) -> Vector<i32> {
    n + 1i128
}

fn main() {}
