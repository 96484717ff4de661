use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> f32 {
    loop {
        break sum(x);
    }
}

fn main() {}
