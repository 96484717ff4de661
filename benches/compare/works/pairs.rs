//! Work on all pairs of rows. Fused code never stores the array of their differences.

#[path = "../../../examples/nbody/kernel.rs"]
mod nbody;

use crate::check::{CHECKED_CALLS, tabulate, total};
use crate::common::Outcome;
use crate::problem::{FUSED, Problem, UNFUSED};
use crate::unfused as op;
use gpu_fuse::{Matrix, Scalar, Vector, fuse};

const TIME_STEP: f32 = 1e-3;

/// The positions and the velocities after the checked calls, from rest.
fn n_body_reference(mut position: Vec<f64>, mass: &[f64]) -> Vec<Vec<f64>> {
    let (dt, mut velocity) = (f64::from(TIME_STEP), vec![0.0; position.len()]);
    for _ in 0..CHECKED_CALLS {
        let pull = |body: usize, other: usize, axis: usize| {
            let towards = [0, 1, 2].map(|k| position[3 * other + k] - position[3 * body + k]);
            let square = towards.iter().map(|x| x * x).sum::<f64>() + f64::from(nbody::SOFTENING);
            mass[other] * towards[axis] / square.powf(1.5)
        };
        velocity =
            tabulate(velocity.len(), |i| velocity[i] + dt * total(mass.len(), |other| pull(i / 3, other, i % 3)));
        position = tabulate(position.len(), |i| position[i] + dt * velocity[i]);
    }
    vec![position, velocity]
}

/// The size counts the pairs of bodies.
pub fn n_body(problem: &mut Problem) -> Outcome {
    let (n, device) = (problem.side(), problem.device);
    let (places, mass) = (problem.input([n, 3], -1.0..1.0)?, problem.input([n], 0.0..2.0 / n as f32)?);
    problem.expect::<f32>(|| n_body_reference(tabulate(3 * n, |i| places.at(i)), &tabulate(n, |i| mass.at(i))));
    let start = || Ok([places.to_array()?, Matrix::zeros(device, [n, 3])?]);
    problem.in_place(FUSED, start, |[position, velocity]| nbody::step(position, velocity, &mass, TIME_STEP));
    let advance = |y: &mut Matrix<f32>, slope: &Matrix<f32>| {
        let (slope, mut y) = (slope.reshape([3 * n])?, y.reshape_mut([3 * n])?);
        op::axpby(TIME_STEP, &slope, 1.0, &mut y)
    };
    problem.in_place(UNFUSED, start, |[position, velocity]| {
        let towards = op::differences(position, position)?;
        let nearness = op::inverse_cube_of_root(&op::squared_lengths(&towards)?, nbody::SOFTENING)?;
        advance(velocity, &op::weighted_sums(&towards, &op::times_row(&nearness, &mass)?)?)?;
        advance(position, velocity)
    });
    Ok(())
}

/// The centroid nearest to each point, and the sum of the squared distances to those.
#[fuse]
fn assign(points: &Matrix<f32>, centroids: &Matrix<f32>) -> (Vector<usize>, Scalar<f32>) {
    let offset = points.insert_axis(1) - centroids;
    let distance = (offset * offset).sum_axis(2);
    (distance.argmin_axis(1), sum(distance.min_axis(1)))
}

/// The answer is the sum of the least distances. Which centroid is nearest can hang on rounding, so it is not compared.
pub fn centroids(problem: &mut Problem) -> Outcome {
    let (count, axes) = (16, 32);
    let n = problem.size.div_ceil(count * axes);
    let (points, centres) = (problem.input([n, axes], -1.0..1.0)?, problem.input([count, axes], -1.0..1.0)?);
    problem.expect::<f32>(|| {
        let distance = |i, j| (0..axes).map(|k| (points.at(i * axes + k) - centres.at(j * axes + k)).powi(2)).sum();
        vec![vec![total(n, |i| (0..count).map(|j| distance(i, j)).fold(f64::INFINITY, f64::min))]]
    });
    problem.returning(FUSED, || Ok(assign(&points, &centres)?.1));
    problem.returning(UNFUSED, || {
        let distances = op::squared_lengths(&op::differences(&points, &centres)?)?;
        let (_nearest, least) = (op::row_argmin(&distances)?, op::row_least(&distances)?);
        op::total(&least)
    });
    Ok(())
}
