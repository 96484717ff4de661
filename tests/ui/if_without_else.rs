use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    if x > 0.0 {
        x
    }
}

fn main() {}
