use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>, parts: &[Vector<f32>]) {
    for part in parts.iter().skip(1) {
        *x += part;
    }
}

fn main() {}
