use gpu_fuse::*;

#[fuse]
mod kernels {
    use gpu_fuse::Vector;

    fn root(x: &Vector<f32>) -> Vector<f32> {
        sqr(x)
    }

    pub fn a(x: &Vector<f32>) -> Vector<f32> {
        root(x)
    }

    pub fn b(x: &Vector<f32>) -> Vector<f32> {
        -root(x)
    }
}

fn main() {}
