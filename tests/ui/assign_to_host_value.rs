use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, total: &mut f32) {
    *total += sum(x);
}

fn main() {}
