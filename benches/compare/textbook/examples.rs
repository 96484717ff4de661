//! The examples that have plain loops of their own. `factors.rs` has Cholesky.

#[path = "../../../examples/convolution/kernel.rs"]
mod convolution;
#[path = "../../../examples/kmeans/kernel.rs"]
mod kmeans;
#[path = "../../../examples/convolution/plain.rs"]
mod plain_convolution;
#[path = "../../../examples/kmeans/plain.rs"]
mod plain_kmeans;
#[path = "../../../examples/plasma/plain.rs"]
mod plain_plasma;
#[path = "../../../examples/plasma/kernel.rs"]
mod plasma;

use crate::check::tabulate;
use crate::common::Outcome;
use crate::input::Input;
use crate::problem::{FUSED, PLAIN, Problem};

/// The size counts the elements of the points. They have no clusters, so all the turns are taken.
pub fn kmeans(problem: &mut Problem) -> Outcome {
    let (k, dimensions, turns) = (16, 8, 10);
    let points = problem.input::<f64, 2>([problem.size.div_ceil(dimensions).max(k), dimensions], -1.0..1.0)?;
    let (start, data) = (points.slice_axis(0, ..k)?, tabulate(points.len(), |i| points.at(i)));
    let plain = || plain_kmeans::cluster(&data, &data[..k * dimensions], dimensions, turns).0;
    problem.expect::<f64>(|| vec![plain()]);
    problem.returning(FUSED, || Ok(kmeans::cluster(&points, &start, turns)?.0));
    problem.host_returning(PLAIN, plain);
    Ok(())
}

/// The size counts the elements of the images.
pub fn convolution(problem: &mut Problem) -> Outcome {
    let (batch, channels, outputs, size) = (4, 16, 32, 3);
    let side = (problem.size / (batch * channels)).isqrt();
    let images = problem.input([batch, channels, side, side], 0.0..1.0)?;
    let filters = problem.input([outputs, channels, size, size], -0.3..0.3)?;
    let bias = problem.input([outputs], 0.0..0.2)?;
    fn wide<const R: usize>(input: &Input<f32, R>) -> Vec<f64> {
        tabulate(input.len(), |i| input.at(i))
    }
    problem
        .expect::<f32>(|| vec![plain_convolution::layer(&wide(&images), &wide(&filters), &wide(&bias), [side, size])]);
    problem.returning(FUSED, || convolution::layer(&images, &filters, &bias));
    let [images, filters, bias] = [images.to_vec()?, filters.to_vec()?, bias.to_vec()?];
    problem.host_returning(PLAIN, || plain_convolution::layer(&images, &filters, &bias, [side, size]));
    Ok(())
}

/// The size counts the electrons.
pub fn plasma(problem: &mut Problem) -> Outcome {
    let (n, cells, dt) = (problem.size, problem.size.div_ceil(100).max(2), 0.1);
    let mut state = problem.state([(n, 0.0..cells as f32), (n, -1.0..1.0), (cells, 0.0..1.0)])?;
    state.plain(|[x, v, field]| plain_plasma::step(x, v, field, dt));
    state.fused(|[x, v, field]| plasma::step(x, v, field, dt));
    Ok(())
}
