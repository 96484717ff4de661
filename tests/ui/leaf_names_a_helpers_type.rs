use gpu_fuse::*;

#[fuse]
mod m {
    use super::*;

    fn bytes<T: Float>(x: &Vector<T>) -> usize {
        x.len() * size_of::<T>()
    }

    pub fn f<T: Float>(a: &Vector<T>, b: &Vector<f32>) -> usize {
        bytes(a) + bytes(b)
    }
}

fn main() {}
