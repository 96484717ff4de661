use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    while x > 1.0 {
        *x /= 2.0;
    }
}

fn main() {}
