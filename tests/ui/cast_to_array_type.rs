use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f64> {
    x as Vector<f64>
}

fn main() {}
