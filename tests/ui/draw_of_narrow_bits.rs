use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<u8>, random: &mut gpu_fuse::Random) -> Vector<u8> {
    x ^ random.bits(x.shape())
}

fn main() {}
