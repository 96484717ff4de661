use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    if x { 1.0 } else { 0.0 }
}

fn main() {}
