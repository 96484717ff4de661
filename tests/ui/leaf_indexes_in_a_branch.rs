use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>, table: &std::collections::VecDeque<f32>, i: usize) -> Vector<f32> {
    if i < table.len() { x * table[i] } else { x }
}

fn main() {}
