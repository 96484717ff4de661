use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let total = sum(x);
    println!("{total}");
    x / total
}

fn main() {}
