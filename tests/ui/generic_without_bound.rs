use gpu_fuse::*;

#[fuse]
fn f<T>(x: &Vector<T>) -> Vector<T> {
    x * x
}

fn main() {}
