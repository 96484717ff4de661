use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, y: &Vector<f64>) -> Vector<f32> {
    x + y
}

fn main() {}
