use gpu_fuse::*;

#[fuse]
fn f(z: &Vector<Complex<f32>>) -> Complex<f32> {
    max(z)
}

fn main() {}
