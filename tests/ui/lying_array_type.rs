use gpu_fuse::*;

struct Vector<T>(T);

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    sum(x)
}

fn main() {}
