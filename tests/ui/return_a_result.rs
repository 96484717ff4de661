use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Result<Vector<f32>> {
    Ok(x * 2.0)
}

fn caller(x: &Vector<f32>) -> Result<f32> {
    f(x)?.get(0)
}

fn main() {}
