use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, random: &mut Random) -> Vector<f32> {
    x + random.normal(x.shape())
}

fn main() {}
