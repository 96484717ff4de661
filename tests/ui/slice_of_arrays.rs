use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, others: &[Vector<f32>]) -> Vector<f32> {
    x + others[0]
}

fn main() {}
