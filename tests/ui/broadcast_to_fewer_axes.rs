use gpu_fuse::*;

#[fuse]
fn f(m: &Matrix<f32>) -> Vector<f32> {
    m.broadcast_to([3])
}

fn main() {}
