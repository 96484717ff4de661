use gpu_fuse::*;

type Vector<T> = Matrix<T>;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    sum(x)
}

fn main() {}
