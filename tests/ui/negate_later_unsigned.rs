use gpu_fuse::*;

#[fuse]
fn f(y: &mut Vector<f32>) {
    for i in 0..4 {
        y[i] = (-i) as f32;
    }
}

fn main() {}
