use gpu_fuse::*;

#[fuse]
fn f(t: &Array<f32, 6>) -> f32 {
    sum(t.insert_axis(0))
}

fn main() {}
