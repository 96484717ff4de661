use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    let clear = |v: &mut Vector<f32>| *v = 0.0;
    clear(x * 2.0);
}

fn main() {}
