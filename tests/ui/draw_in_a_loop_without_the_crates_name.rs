use gpu_fuse::*;

#[fuse]
fn f(x: &mut Vector<f32>, random: &mut Random) {
    for _ in 0..9 {
        *x += random.normal(x.shape());
    }
}

fn main() {}
