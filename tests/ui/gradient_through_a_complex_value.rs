use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    grad(|x| abs(sum(Complex::cis(x))), x)
}

fn main() {}
