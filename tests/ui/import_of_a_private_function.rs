use gpu_fuse::*;

#[fuse(export)]
pub mod nn {
    use gpu_fuse::*;

    fn double(x: &Vector<f32>) -> Vector<f32> {
        x + x
    }

    pub fn g(x: &Vector<f32>) -> Vector<f32> {
        double(x)
    }
}

#[fuse(import(nn))]
fn f(x: &Vector<f32>) -> Vector<f32> {
    nn::double(x)
}

fn main() {}
