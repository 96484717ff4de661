use gpu_fuse::*;

#[fuse]
fn f<const A: usize, const B: usize, const C: usize>(a: &Array<f32, A>, b: &Array<f32, B>, c: &Array<f32, C>) -> f32 {
    sum(a) + sum(b) + sum(c)
}

fn main() {}
