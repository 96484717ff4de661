use gpu_fuse::*;

#[fuse]
async fn f(x: &Vector<f32>) -> Vector<f32> {
    x
}

fn main() {}
