use gpu_fuse::*;

#[fuse]
fn f(x: &Array<f32, 7>) -> f32 {
    sum(x)
}

fn main() {}
