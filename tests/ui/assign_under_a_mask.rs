use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    if x < 0.0 {
        *x = 0.0;
    }
}

fn main() {}
