use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>, i: &Vector<u32>) {
    x[i] += 1;
}

fn main() {}
