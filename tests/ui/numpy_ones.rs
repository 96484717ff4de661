use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x + ones([x.len()])
}

fn main() {}
