use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x.pad_axis(0, -1, 1, 0.0)
}

fn main() {}
