use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    if all(x == 0.0) {
        break;
    }
}

fn main() {}
