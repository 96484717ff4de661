use gpu_fuse::*;

#[fuse]
pub mod nn {
    use gpu_fuse::*;

    #[fuse(import(other))]
    pub fn f(x: &Vector<f32>) -> Vector<f32> {
        x
    }
}

fn main() {}
