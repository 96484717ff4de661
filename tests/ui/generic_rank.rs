use gpu_fuse::*;

#[fuse]
fn f<const R: usize>(x: &Array<f32, R>) -> f32 {
    sum(x)
}

fn main() {}
