use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x.top_k(3)
}

fn main() {}
