use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>, i: &Vector<u32>, m: &Matrix<f32>) {
    x[i] += m;
}

fn main() {}
