//! A particle-in-cell step: a scatter to the grid, a scan along it and a gather from it, in one kernel.

#[path = "../common/mod.rs"]
mod common;
mod kernel;
mod plain;

use common::{Outcome, Random, check, measure};
use gpu_fuse::{Device, Vector};
use std::process::ExitCode;

const DT: f64 = 0.1;

fn main() -> ExitCode {
    common::main(&["ELECTRONS", "CELLS"], |device, args| {
        run(device, args.size("ELECTRONS", 20_000, 1..=1 << 28)?, args.size("CELLS", 128, 2..=1 << 24)?)
    })
}

fn run(device: &Device, n: usize, cells: usize) -> Outcome {
    // Two beams, which pass through each other.
    let mut random = Random::default();
    let (mut x, mut v, mut e) =
        (random.values(&[n], 0.0, cells as f64)?, random.values(&[n], 4.0, 6.0)?, vec![0.0; cells]);
    v.iter_mut().step_by(2).for_each(|v| *v = -*v);
    let [position, velocity, field] = [&x, &v, &e].map(|values| Vector::from_slice(device, values));
    let (mut position, mut velocity, mut field) = (position?, velocity?, field?);

    println!("A step of {n} electrons in {cells} cells");
    let mut steps = 0;
    measure(device, || {
        steps += 1;
        kernel::step(&mut position, &mut velocity, &mut field, DT)
    })?;
    println!("  after {steps} steps the field begins {:.4}", field.slice(..cells.min(4))?);

    (0..steps).for_each(|_| plain::step(&mut x, &mut v, &mut e, DT));
    check("field", &field.to_vec()?, &e, 1e-8)?;
    check("velocities", &velocity.to_vec()?, &v, 1e-8)?;
    check("positions", &position.to_vec()?, &x, 1e-8)
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 1500, 33));
}
