use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    concat((x, x), 0)
}

fn main() {}
