use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    if all(x == 0.0) {
        return x;
    }
    x / norm(x)
}

fn main() {}
