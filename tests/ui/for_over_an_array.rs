use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    let mut total = 0.0;
    for v in x {
        total += v;
    }
    total
}

fn main() {}
