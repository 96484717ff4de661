use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> (Vector<f32>, f32) {
    (x * 2.0, sum(x, 0))
}

fn caller(m: &Matrix<f32>) -> Result<f32> {
    let (y, total) = f(&m.row(0)?)?;
    Ok(y.get(0)? + total)
}

fn main() {}
