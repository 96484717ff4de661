use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<i32>, random: &mut gpu_fuse::Random) -> Vector<i32> {
    x + random.normal(x.shape())
}

fn main() {}
