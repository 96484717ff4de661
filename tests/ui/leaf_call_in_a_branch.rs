use gpu_fuse::*;

fn rate() -> f32 {
    0.5
}

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    if x > 0.0 { x * rate() } else { x }
}

fn main() {}
