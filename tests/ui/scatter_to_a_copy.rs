use gpu_fuse::*;

#[fuse]
fn f(m: &mut Matrix<f32>, i: &Vector<u32>) {
    m[i][[.., 0]] = 1.0;
}

fn main() {}
