use gpu_fuse::*;

#[fuse]
fn f(z: &Vector<Complex<f32>>) -> Vector<f32> {
    z as f32
}

fn main() {}
