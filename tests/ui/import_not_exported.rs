use gpu_fuse::*;

#[fuse]
pub mod nn {
    use gpu_fuse::*;

    #[fuse(inline)]
    pub fn silu(x: &Vector<f32>) -> Vector<f32> {
        x * sigmoid(x)
    }
}

#[fuse(import(nn))]
fn f(x: &Vector<f32>) -> Vector<f32> {
    nn::silu(x)
}

fn main() {}
