use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>) {
    loop {
        let _ = x > 0.0 && break;
    }
}

fn main() {}
