use gpu_fuse::*;

const TABLE: [f32; 2] = [1.0, 2.0];

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    TABLE[argmax(x)]
}

fn main() {}
