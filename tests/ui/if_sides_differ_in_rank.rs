use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    *x = if any(x > 0.0) {
        x[0] = 1.0;
        2.0
    } else {
        x * 2.0
    };
}

fn main() {}
