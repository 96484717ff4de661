//! Work that usually costs a GPU many launches and waits, each piece as one kernel.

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

/// Logistic regression by gradient descent. Returns the weights and the number of steps.
#[fuse]
fn fit(x: &Matrix<f32>, y: &Vector<f32>) -> (Vector<f32>, usize) {
    let loss = |w| mean(ln_1p(exp(-y * dot(x, w)))) + 0.01 * dot(w, w);
    let (mut w, mut steps) = (zeros([x.shape()[1]]), 0);
    while steps < 1000 {
        let slope = grad(loss, w);
        if norm(slope) < 1e-4 {
            break;
        }
        w -= slope;
        steps += 1;
    }
    (w, steps)
}

fn main() -> gpu_fuse::Result<()> {
    let device = Device::auto()?;
    println!("Running on {device}.");

    println!("\n1. A whole optimiser, with its gradient and its test for convergence, is one launch.");
    let x = Matrix::from_shape(&device, [3, 2], &[1.0, 0.0, 0.0, 1.0, 1.0, 2.0])?;
    let y = Vector::from_slice(&device, &[1.0, -1.0, -1.0])?;
    let before = device.stats().launches;
    let (w, steps) = fit(&x, &y)?;
    println!("w = {w:.2} after {steps} steps, in {} launch", device.stats().launches - before);

    println!("\n2. A scalar that feeds an array never leaves the chip.");
    let v = Vector::from_slice(&device, &[1.0, 2.0, 3.0])?;
    let (y, plan) = explain(|| project(&v, &v, &v, &v));
    let y = y?;
    println!("dot(v, v) * v + v = {y}\n{plan}");
    let (z, plan) = explain(|| rescale(&v, &v, &v));
    println!("sum(v) * v + v = {}\n{plan}", z?);

    println!("\n3. Reading one element moves one element, on any device.");
    let before = device.stats().bytes_to_host;
    let element = y.get(2)?;
    println!("y[2] = {element}, for {} bytes copied from a GPU", device.stats().bytes_to_host - before);

    println!("\n4. A trace is one kernel, which reads the diagonal alone.");
    let m = Matrix::from_shape(&device, [128, 128], &(0..128 * 128).map(|k| k as f32).collect::<Vec<_>>())?;
    let (trace, plan) = explain(|| matrix_trace(&m));
    println!("trace(m) = {}\n{plan}", trace?.item()?);
    Ok(())
}
