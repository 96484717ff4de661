use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    let [a, b] = x;
    a + b
}

fn main() {}
