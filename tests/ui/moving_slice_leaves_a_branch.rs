use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) -> f32 {
    let part = if x[0] > 0.0 {
        *x *= 2.0;
        x[..argmax(x)]
    } else {
        x[..1]
    };
    sum(part)
}

fn main() {}
