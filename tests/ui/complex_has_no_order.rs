use gpu_fuse::*;

#[fuse]
fn f(z: &Vector<Complex<f32>>) -> Vector<bool> {
    z < z
}

fn main() {}
