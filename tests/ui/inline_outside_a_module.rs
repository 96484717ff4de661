use gpu_fuse::*;

#[fuse(inline)]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x
}

fn main() {}
