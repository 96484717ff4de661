use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    let mut total = 0;
    for i in 0..3 {
        total += x[i];
    }
    total
}

fn main() {}
