use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f64>) -> Vector<f64> {
    let area = |n: isize| (n * n) as f64;
    x / area(100_000)
}

fn main() {}
