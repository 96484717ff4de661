//! Heat flow in a plate: every step of a stencil, and the test that ends them, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod picture;

use common::{Outcome, check, measure, widen};
use gpu_fuse::{Device, Matrix};
use std::path::Path;
use std::process::ExitCode;

const TOLERANCE: f32 = 1e-4;
const LIMIT: usize = 100_000;

fn main() -> ExitCode {
    common::main(&["PICTURE.png", "SIDE"], |device, args| {
        let path = args.get("PICTURE.png").map_or(Path::new("heat.png"), Path::new);
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
            return Err(
                format!("the first argument is the picture, but `{}` does not end in .png", path.display()).into()
            );
        }
        picture::save(path, &run(device, args.size("SIDE", 48, 3..=16_384)?)?)?;
        println!("  saved {}", path.display());
        Ok(())
    })
}

fn run(device: &Device, side: usize) -> Outcome<Vec<f32>> {
    let plate = kernel::plate(side);
    let start = Matrix::from_shape(device, [side, side], &plate)?;

    println!("Heat flow in a plate of {side} by {side} points");
    let (u, steps, change) = measure(device, || kernel::settle(&start, TOLERANCE, LIMIT))?;
    println!("  {steps} steps, the last of {change:.2e}; the centre is at {:.4}", u.get([side / 2, side / 2])?);

    // In f32 the change may cross the tolerance a few steps sooner or later.
    let (u, (expected, expected_steps)) = (u.to_vec()?, reference(widen(&plate), side));
    check("steps", &[steps as f64], &[expected_steps as f64], 0.01)?;
    check("temperatures", &u, &expected, 1e-5 + 1.1 * f64::from(TOLERANCE) * steps.abs_diff(expected_steps) as f64)?;
    Ok(u)
}

fn reference(mut u: Vec<f64>, side: usize) -> (Vec<f64>, usize) {
    let mut next = u.clone();
    for steps in 1..=LIMIT {
        let mut change = 0.0_f64;
        for k in (1..side - 1).flat_map(|i| i * side + 1..(i + 1) * side - 1) {
            next[k] = (u[k - side] + u[k + side] + u[k - 1] + u[k + 1]) / 4.0;
            change = change.max((next[k] - u[k]).abs());
        }
        std::mem::swap(&mut u, &mut next);
        if change <= TOLERANCE.into() {
            return (u, steps);
        }
    }
    (u, LIMIT)
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 13).map(drop));
}
