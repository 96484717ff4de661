use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<i16>) -> Vector<i16> {
    x
}

fn main() {}
