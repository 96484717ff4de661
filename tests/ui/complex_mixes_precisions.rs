use gpu_fuse::*;

#[fuse]
fn f(z: &Vector<Complex<f32>>, x: &Vector<f64>) -> Vector<Complex<f32>> {
    z * x
}

fn main() {}
