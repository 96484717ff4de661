use gpu_fuse::*;

#[fuse]
fn f(n: &Vector<i32>) -> Vector<i32> {
    sqrt(n)
}

fn main() {}
