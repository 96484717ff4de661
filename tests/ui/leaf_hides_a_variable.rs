use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, k: f32, table: &[f32]) -> Vector<f32> {
    let m = k;
    x * table.iter().map(|k| k * m).sum::<f32>()
}

fn main() {}
