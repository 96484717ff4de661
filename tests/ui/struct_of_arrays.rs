use gpu_fuse::*;

struct Model {
    weights: Vector<f32>,
}

#[fuse]
fn f(x: &Vector<f32>, model: &Model) -> Vector<f32> {
    x * model.weights
}

fn main() {}
