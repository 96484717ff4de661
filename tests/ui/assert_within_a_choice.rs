use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    if x > 0.0 {
        assert!(sum(x) > 0.0);
        x
    } else {
        -x
    }
}

fn main() {}
