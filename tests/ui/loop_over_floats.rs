use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    for t in 0.0..1.0 {
        *x += t;
    }
}

fn main() {}
