use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    vjp(|x| (x, x * x), x, x)
}

fn main() {}
