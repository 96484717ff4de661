use gpu_fuse::*;

const LIMIT: &str = "a";
const OTHER: &str = "b";

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    if LIMIT > OTHER { x } else { -x }
}

fn main() {}
