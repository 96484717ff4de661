use gpu_fuse::*;

#[fuse(export)]
pub mod nn {
    use gpu_fuse::*;

    #[fuse(inline)]
    pub fn silu(x: &Vector<f32>) -> Vector<f32> {
        x * sigmoid(x)
    }
}

#[fuse]
pub mod model {
    use gpu_fuse::*;

    use super::nn::silu;

    pub fn f(x: &Vector<f32>) -> Vector<f32> {
        silu(x)
    }
}

fn main() {}
