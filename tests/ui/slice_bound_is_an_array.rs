use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, i: &Vector<u32>) -> f32 {
    sum(x[i..])
}

fn main() {}
