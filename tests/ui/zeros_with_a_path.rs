use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let mut total = gpu_fuse::zeros([3]);
    total += x;
    total
}

fn main() {}
