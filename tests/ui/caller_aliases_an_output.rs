use gpu_fuse::*;

#[fuse]
fn f(y: &mut Vector<f32>, x: &Vector<f32>) {
    *y += x;
}

fn caller(mut x: Vector<f32>) -> Result<()> {
    f(&mut x, &x)
}

fn main() {}
