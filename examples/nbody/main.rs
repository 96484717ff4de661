//! A step of gravity between all pairs of bodies, written with broadcasting, in memory that grows only as `n`.

#[path = "../common/mod.rs"]
mod common;
mod kernel;

use common::{Outcome, Random, check, fetch, measure};
use gpu_fuse::{Device, Matrix};
use std::process::ExitCode;

const DT: f32 = 0.05;

fn main() -> ExitCode {
    common::main(&["BODIES"], |device, args| run(device, args.size("BODIES", 400, 1..=1 << 20)?))
}

fn run(device: &Device, n: usize) -> Outcome {
    let mut random = Random::default();
    let mut position = random.array(device, [n, 3], -1.0, 1.0)?;
    let mut velocity = Matrix::zeros(device, [n, 3])?;
    let mass = random.array(device, [n], 0.5 / n as f32, 1.5 / n as f32)?;
    let (mut expected_position, mut expected_velocity) = (fetch(&position)?, fetch(&velocity)?);

    println!("A step of {n} bodies that start at rest");
    let mut steps = 0;
    measure(device, || {
        steps += 1;
        kernel::step(&mut position, &mut velocity, &mass, DT)
    })?;
    println!("  after {steps} steps the first is at {:.4}, moving by {:.4}", position.row(0)?, velocity.row(0)?);

    for _ in 0..steps {
        reference(&mut expected_position, &mut expected_velocity, &fetch(&mass)?);
    }
    check("positions", &position.to_vec()?, &expected_position, 1e-6)?;
    check("velocities", &velocity.to_vec()?, &expected_velocity, 1e-4)
}

fn reference(position: &mut [f64], velocity: &mut [f64], mass: &[f64]) {
    let (dt, softening) = (f64::from(DT), f64::from(kernel::SOFTENING));
    for (here, velocity) in position.chunks(3).zip(velocity.chunks_mut(3)) {
        for (there, mass) in position.chunks(3).zip(mass) {
            let towards = [0, 1, 2].map(|k| there[k] - here[k]);
            let distance = (towards.iter().map(|d| d * d).sum::<f64>() + softening).sqrt();
            (0..3).for_each(|k| velocity[k] += dt * mass * towards[k] / distance.powi(3));
        }
    }
    position.iter_mut().zip(velocity).for_each(|(x, v)| *x += dt * *v);
}

#[test]
fn matches_the_reference_in_one_kernel() {
    common::test(|device| run(device, 67));
}
