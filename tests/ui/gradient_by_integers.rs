use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<i32>) -> Vector<i32> {
    grad(|x| sum(x as f32), x)
}

fn main() {}
