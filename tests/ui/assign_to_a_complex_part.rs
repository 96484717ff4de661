use gpu_fuse::*;

#[fuse]
fn f(z: &mut Vector<Complex<f32>>) {
    z.re = 0.0;
}

fn main() {}
