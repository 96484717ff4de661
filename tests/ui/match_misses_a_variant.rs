use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, gain: Option<f32>) -> Vector<f32> {
    match gain {
        Some(k) => x * k,
    }
}

fn main() {}
