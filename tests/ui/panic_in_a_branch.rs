use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) {
    if any(is_nan(x)) {
        panic!("NaN");
    }
}

fn main() {}
