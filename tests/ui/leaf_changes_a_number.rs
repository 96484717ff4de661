use gpu_fuse::*;

fn halve(s: &mut f32) {
    *s *= 0.5
}

#[fuse]
fn f(x: &Vector<f32>, mut s: f32) -> Vector<f32> {
    halve(&mut s);
    x * s
}

fn main() {}
