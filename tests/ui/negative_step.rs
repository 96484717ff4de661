use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x.step_axis(0, -1)
}

fn main() {}
