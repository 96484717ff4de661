use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x.scatter_max(argmin(x), 1.0)
}

fn main() {}
