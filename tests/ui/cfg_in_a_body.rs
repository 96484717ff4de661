use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    #[cfg(any())]
    let x = x * 2.0;
    x + 1.0
}

fn main() {}
