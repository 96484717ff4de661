use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x * linspace(0.0, 1.0, x.len())
}

fn main() {}
