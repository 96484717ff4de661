use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<bool>, i: &Vector<u32>) {
    x[i] += true;
}

fn main() {}
