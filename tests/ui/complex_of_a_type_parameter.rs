use gpu_fuse::*;

#[fuse]
fn f<T: Float>(z: &Vector<Complex<T>>) -> T {
    norm(z)
}

fn main() {}
