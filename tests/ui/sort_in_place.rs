use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    x.sort();
}

fn main() {}
