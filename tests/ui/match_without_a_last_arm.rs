use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    match argmax(x) {
        0 => x,
        1 => -x,
    }
}

fn main() {}
