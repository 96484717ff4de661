use gpu_fuse::*;

#[fuse]
mod kernels {
    use gpu_fuse::Vector;

    pub fn halve(x: &Vector<f32>) -> Vector<f32> {
        halve(x / 2.0)
    }
}

fn main() {}
