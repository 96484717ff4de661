use gpu_fuse::{Vector, fuse};

fn halve(value: f32) -> f32 {
    value / 2.0
}

#[fuse]
fn scale(x: &Vector<f32>, t: f32) -> Vector<f32> {
    let exp = crate::halve;
    x * exp(t) * Some(t).map_or(1.0, exp)
}

fn main() {}
