use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> usize {
    x.arg_max()
}

fn main() {}
