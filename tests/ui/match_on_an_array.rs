use gpu_fuse::*;

#[fuse]
fn f(k: &Vector<u32>) -> Vector<u32> {
    match k {
        0 => k + 1,
        _ => k,
    }
}

fn main() {}
