use gpu_fuse::*;

#[fuse]
struct Model;

fn main() {}
