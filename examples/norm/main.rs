//! Layer norm in `f32` and RMSNorm in `bf16`, from functions that are generic over the float type.

#[path = "../common/mod.rs"]
mod common;
mod kernel;

use common::{Outcome, Random, check, fetch, measure};
use gpu_fuse::{Device, Matrix, Vector, bf16, fuse};
use kernel::EPSILON;
use std::process::ExitCode;

fn main() -> ExitCode {
    common::main(&["TOKENS", "WIDTH"], |device, args| {
        run(device, args.size("TOKENS", 256, 1..=1 << 24)?, args.size("WIDTH", 1024, 1..=1 << 24)?)
    })
}

#[fuse]
fn to_bf16(x: &Matrix<f32>, gain: &Vector<f32>) -> (Matrix<bf16>, Vector<bf16>) {
    (x as bf16, gain as bf16)
}

fn run(device: &Device, tokens: usize, width: usize) -> Outcome {
    let mut random = Random::default();
    let x = random.array(device, [tokens, width], -1.0, 3.0)?;
    let gain = random.array(device, [width], 0.5, 1.5)?;
    let bias = random.array(device, [width], -0.5, 0.5)?;

    println!("Layer norm of {tokens} rows of {width}, in f32");
    let mut y = Matrix::zeros(device, x.shape())?;
    measure(device, || kernel::layer_norm(&x, &gain, &bias, &mut y))?;
    println!("  it starts {:.3}", y.row(0)?.slice(..width.min(4))?);
    check("output", &y.to_vec()?, &reference_layer_norm(&fetch(&x)?, &fetch(&gain)?, &fetch(&bias)?), 1e-4)?;

    println!("RMSNorm of the same, in bf16");
    let (x, gain) = to_bf16(&x, &gain)?;
    let mut y = Matrix::zeros(device, x.shape())?;
    measure(device, || kernel::rms_norm(&x, &gain, &mut y))?;
    println!("  it starts {:.3}", y.row(0)?.slice(..width.min(4))?);
    // One rounding to bf16 costs up to 2^-8.
    check("output", &y.to_vec()?, &reference_rms_norm(&fetch(&x)?, &fetch(&gain)?), 4e-3)
}

fn reference_rms_norm(x: &[f64], gain: &[f64]) -> Vec<f64> {
    let mut y = Vec::new();
    for row in x.chunks(gain.len()) {
        let rms = (row.iter().map(|x| x * x).sum::<f64>() / row.len() as f64 + EPSILON).sqrt();
        y.extend(row.iter().zip(gain).map(|(x, gain)| x / rms * gain));
    }
    y
}

/// Layer norm is the RMSNorm of the centred row, plus the bias.
fn reference_layer_norm(x: &[f64], gain: &[f64], bias: &[f64]) -> Vec<f64> {
    let rows = x.chunks(gain.len()).map(|row| (row, row.iter().sum::<f64>() / row.len() as f64));
    let centred: Vec<_> = rows.flat_map(|(row, mean)| row.iter().map(move |x| x - mean)).collect();
    reference_rms_norm(&centred, gain).iter().zip(bias.iter().cycle()).map(|(y, bias)| y + bias).collect()
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 19, 257));
}
