//! A wave packet that tunnels through a barrier: every step, in complex numbers, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod plain;

use common::{Outcome, check, measure};
use gpu_fuse::{Complex, Device, Vector};
use std::process::ExitCode;

const DT: f64 = 0.2;

fn main() -> ExitCode {
    common::main(&["POINTS", "STEPS"], |device, args| {
        let n = args.size("POINTS", 1000, 50..=1 << 26)?;
        run(device, n, args.size("STEPS", 1200, 0..=1 << 30)?)
    })
}

fn run(device: &Device, n: usize, steps: usize) -> Outcome {
    let (mut expected, potential) = plain::start(n);
    let (start, barrier) = (Vector::from_slice(device, &expected)?, Vector::from_slice(device, &potential)?);

    println!("A wave packet on a ring of {n} points, for {steps} steps");
    let mut copies = vec![start.to_array()?, start];
    let (passed, psi) = measure(device, || {
        let mut psi = copies.pop().expect("there is one for each call");
        Ok((kernel::evolve(&mut psi, &barrier, DT, steps)?, psi))
    })?;
    println!("  {:.1}% of it is past the barrier", 100.0 * passed);

    let parts = |z: &[Complex<f64>]| Vec::from_iter(z.iter().flat_map(|z| [z.re, z.im]));
    check("probability", &[passed], &[plain::evolve(&mut expected, &potential, DT, steps)], 1e-9)?;
    check("wave function", &parts(&psi.to_vec()?), &parts(&expected), 1e-9)
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 100, 40));
}
