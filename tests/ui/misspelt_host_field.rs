use gpu_fuse::*;

struct Settings {
    rate: f32,
}

#[fuse]
fn f(x: &Vector<f32>, settings: &Settings) -> Vector<f32> {
    x * settings.ratte
}

fn main() {}
