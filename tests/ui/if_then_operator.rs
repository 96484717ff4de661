use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    if x > 0.0 {
        1.0
    } else {
        2.0
    }
    *x
}

fn main() {}
