//! Imports from `library.rs`, which is its dependency `renamed`.
#![deny(warnings)]

use gpu_fuse::{Device, Random, Vector, fuse};
use renamed::nested::layers;

#[fuse(import(layers, renamed::functions))]
fn run(scale: &layers::Scale, x: &Vector<f32>, random: &mut gpu_fuse::Random) -> Vector<f32> {
    renamed::functions::shifted(scale.apply(x)) + floor(layers::noise(x, random))
}

fn main() -> gpu_fuse::Result<()> {
    let device = Device::auto()?;
    let (by, x) = (Vector::from_slice(&device, &[2.0, 3.0])?, Vector::from_slice(&device, &[1.0, 2.0])?);
    assert_eq!(run(&layers::Scale { by }, &x, &mut Random::new(0))?.to_vec()?, [31.0, 71.0]);
    Ok(())
}
