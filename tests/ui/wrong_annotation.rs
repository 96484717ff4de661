use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let total: f64 = sum(x);
    x / total as f32
}

fn main() {}
