use gpu_fuse::*;

#[fuse]
fn f(x: &View<'_, f32, 1>) -> Vector<f32> {
    x
}

fn main() {}
