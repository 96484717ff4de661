use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    sum(x.top_k(argmax(x)).0)
}

fn main() {}
