use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f16>) -> Vector<u16> {
    x.to_bits()
}

fn main() {}
