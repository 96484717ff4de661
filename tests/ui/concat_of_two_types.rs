use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, i: &Vector<u32>) -> Vector<f32> {
    concat([x, i], 0)
}

fn main() {}
