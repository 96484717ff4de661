//! Three things that usually cost a GPU several launches and a wait, each as one kernel.

use gpu_fuse::{Device, Matrix, Scalar, Vector, explain, fuse};

#[fuse]
fn project(a: &Vector<f32>, b: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>) -> Vector<f32> {
    dot(a, b) * c + d
}

#[fuse]
fn rescale(a: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>) -> Vector<f32> {
    sum(a) * c + d
}

#[fuse]
fn matrix_trace(m: &Matrix<f32>) -> Scalar<f32> {
    trace(m)
}

fn main() -> gpu_fuse::Result<()> {
    let device = Device::auto()?;
    println!("Running on {device}.");

    println!("\n1. A scalar that feeds an array never leaves the chip.");
    let v = Vector::from_slice(&device, &[1.0, 2.0, 3.0])?;
    let (y, plan) = explain(|| project(&v, &v, &v, &v));
    let y = y?;
    println!("dot(v, v) * v + v = {y}\n{plan}");
    let (z, plan) = explain(|| rescale(&v, &v, &v));
    println!("sum(v) * v + v = {}\n{plan}", z?);

    println!("\n2. Reading one element moves one element, on any device.");
    let before = device.stats().bytes_to_host;
    let element = y.get(2)?;
    println!("y[2] = {element}, for {} bytes copied from a GPU", device.stats().bytes_to_host - before);

    println!("\n3. A trace is one kernel, which reads the diagonal alone.");
    let m = Matrix::from_shape(&device, [128, 128], &(0..128 * 128).map(|k| k as f32).collect::<Vec<_>>())?;
    let (trace, plan) = explain(|| matrix_trace(&m));
    println!("trace(m) = {}\n{plan}", trace?.item()?);
    Ok(())
}
