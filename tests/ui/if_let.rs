use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, gain: Option<f32>) -> Vector<f32> {
    if let Some(k) = gain { x * k } else { x }
}

fn main() {}
