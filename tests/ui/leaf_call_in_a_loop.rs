use gpu_fuse::*;

fn rate() -> f32 {
    0.5
}

#[fuse]
fn f(x: &mut Vector<f32>) {
    for _ in 0..3 {
        *x *= rate();
    }
}

fn main() {}
