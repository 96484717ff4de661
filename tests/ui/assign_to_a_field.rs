use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    x.first = 0.0;
}

fn main() {}
