use gpu_fuse::fuse;

#[fuse]
mod steps {
    use gpu_fuse::Vector;

    fn averaged<const N: usize>(x: &Vector<f32>, weights: [f32; N]) -> Vector<f32> {
        x * weights[0] / (N as f32)
    }

    pub fn scale(x: &Vector<f32>) -> Vector<f32> {
        averaged(x, super::weights())
    }
}

fn weights() -> [f32; 3] {
    [1.0; 3]
}

fn main() {}
