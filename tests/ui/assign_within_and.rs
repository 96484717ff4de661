use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> bool {
    let mut k = 0;
    any(x > 0.0) && {
        k = 1;
        true
    }
}

fn main() {}
