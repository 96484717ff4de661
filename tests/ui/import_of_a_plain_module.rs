use gpu_fuse::fuse;

pub mod nn {}

#[fuse(import(nn))]
fn f(x: &gpu_fuse::Vector<f32>) -> gpu_fuse::Vector<f32> {
    x
}

fn main() {}
