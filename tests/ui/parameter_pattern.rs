use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, (a, b): (f32, f32)) -> Vector<f32> {
    x * a + b
}

fn main() {}
