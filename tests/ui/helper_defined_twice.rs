use gpu_fuse::*;

#[fuse]
mod m {
    use super::*;

    #[cfg(any())]
    fn h(x: &Vector<f32>) -> Vector<f32> {
        x
    }

    #[cfg(all())]
    fn h(x: &Vector<f32>) -> Vector<f32> {
        -x
    }

    pub fn f(x: &Vector<f32>) -> Vector<f32> {
        h(x)
    }
}

fn main() {}
