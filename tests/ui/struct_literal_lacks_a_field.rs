use gpu_fuse::*;

#[fuse]
pub mod nn {
    use gpu_fuse::*;

    pub struct Pair {
        pub a: Vector<f32>,
        pub b: Vector<f32>,
    }

    pub fn f(a: &Vector<f32>) -> Pair {
        Pair { a }
    }
}

fn main() {}
