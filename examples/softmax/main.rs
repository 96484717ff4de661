//! Row softmax, and cross-entropy with its gradient: several passes over each row, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;

use common::{Outcome, Random, check, fetch, measure};
use gpu_fuse::{Device, Matrix, Vector};
use std::process::ExitCode;

fn main() -> ExitCode {
    common::main(&["ROWS", "CLASSES"], |device, args| {
        run(device, args.size("ROWS", 256, 1..=1 << 24)?, args.size("CLASSES", 1000, 1..=1 << 24)?)
    })
}

fn run(device: &Device, rows: usize, classes: usize) -> Outcome {
    let mut random = Random::default();
    // `exp` of these overflows an f32, unless the row's maximum is taken off first.
    let logits = random.array(device, [rows, classes], 95.0, 105.0)?;
    let labels: Vec<_> = (0..rows).map(|_| random.below(classes)).collect();
    let expected = reference_softmax(&fetch(&logits)?, classes);

    println!("Softmax of {rows} rows of {classes}");
    let mut probabilities = Matrix::zeros(device, logits.shape())?;
    measure(device, || kernel::softmax(&logits, &mut probabilities))?;
    println!("  the first probability is {:.3e}", probabilities.get([0, 0])?);
    check("probabilities", &probabilities.to_vec()?, &expected, 1e-5)?;

    println!("Cross-entropy and its gradient");
    let targets = Vector::from_slice(device, &labels)?;
    let (loss, gradient) = measure(device, || kernel::cross_entropy(&logits, &targets))?;
    println!("  the loss is {loss:.4}");
    let (expected_loss, expected_gradient) = reference_cross_entropy(expected, &labels, classes);
    check("loss", &[loss.item()?], &[expected_loss], 1e-4)?;
    check("gradient", &gradient.to_vec()?, &expected_gradient, 1e-4)
}

fn reference_softmax(logits: &[f64], classes: usize) -> Vec<f64> {
    let rows = logits.chunks(classes).map(|row| (row, row.iter().map(|x| x.exp()).sum::<f64>()));
    rows.flat_map(|(row, total)| row.iter().map(move |x| x.exp() / total)).collect()
}

fn reference_cross_entropy(mut probabilities: Vec<f64>, labels: &[usize], classes: usize) -> (f64, Vec<f64>) {
    let (mut loss, rows) = (0.0, labels.len() as f64);
    for (row, &label) in probabilities.chunks_mut(classes).zip(labels) {
        loss -= row[label].ln();
        row[label] -= 1.0;
    }
    (loss / rows, probabilities.iter().map(|slope| slope / rows).collect())
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 37, 131));
}
