#![deny(dead_code)]
use gpu_fuse::*;

#[fuse]
mod kernels {
    use gpu_fuse::Vector;

    fn forgot_pub(x: &Vector<f32>) -> Vector<f32> {
        x * 2.0
    }
}

fn main() {}
