use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    if x > 1.0 {
        for _ in 0..3 {
            *x /= 2.0;
        }
    }
}

fn main() {}
