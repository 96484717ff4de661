use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    let (total, 3) = (sum(x), max(x));
    total
}

fn main() {}
