use gpu_fuse::*;

#[allow(non_camel_case_types)]
type f32 = u8;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    x * 2.0
}

fn main() {}
