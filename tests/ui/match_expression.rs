use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, k: u32) -> Vector<f32> {
    match k {
        0 => x,
        _ => -x,
    }
}

fn main() {}
