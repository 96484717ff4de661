use gpu_fuse::*;

#[fuse]
fn f(device: &Device) -> Vector<f32> {
    gpu_fuse::linspace(0, 1, 5)
}

fn main() {}
