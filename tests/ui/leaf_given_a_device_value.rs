use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, table: &std::collections::VecDeque<f32>) -> Vector<f32> {
    let total = sum(x);
    x * table[total as usize]
}

fn main() {}
