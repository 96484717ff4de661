use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    for i in 1..4 {
        x[i..] += 1.0;
    }
}

fn main() {}
