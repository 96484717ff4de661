use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let (a, _) = if x > 0.0 { (x, x) } else { (x, x, x) };
    a
}

fn main() {}
