use gpu_fuse::*;

#[fuse]
fn f<T: Element>(x: &Vector<T>) -> Vector<T> {
    x * x
}

fn main() {}
