use gpu_fuse::*;

#[fuse]
fn f<const R: usize>(x: &Array<f32, R>) -> f32 {
    let [rows, _] = x.shape();
    sum(x) / rows as f32 + x.sum_axis(-1)
}

fn main() {}
