use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<Complex<i32>>) -> usize {
    x.len()
}

fn main() {}
