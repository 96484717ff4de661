use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, random: &mut gpu_fuse::Random) -> Vector<f32> {
    x + random.normal()
}

fn main() {}
