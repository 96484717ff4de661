//! What gradients cost on a simulated GPU, beside their functions and beside gradients derived by hand. `--nocapture`
//! prints the figures.

#[path = "../benches/compare/gradients/objectives.rs"]
mod objectives;
mod traced;

use gpu_fuse::{Result, Vector, fuse};
use objectives::{cross_entropy, layer_norm, logistic, n_body, rosenbrock};
use traced::{Simulator, at_most, simulator};

fn instructions(sim: &mut Simulator, call: impl FnMut() -> Result<()>) -> f64 {
    sim.launch(call).get("warp_instructions")
}

/// Counts the three functions of an objective, which take these inputs.
macro_rules! compare {
    ($sim:ident, $objective:ident($($input:expr),+), $gradient:expr) => {{
        let (mut value, mut gradient, name) = ($sim.floats([]), $gradient, stringify!($objective));
        let alone = instructions($sim, || $objective::alone($($input),+, &mut value));
        let automatic = instructions($sim, || $objective::automatic($($input),+, &mut value, &mut gradient));
        let by_hand = instructions($sim, || $objective::by_hand($($input),+, &mut value, &mut gradient));
        at_most(&format!("{name}, over its function"), automatic / alone, 4.0);
        at_most(&format!("{name}, over a gradient by hand"), automatic / by_hand, 1.3);
    }};
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_gradient_takes_a_few_times_the_instructions_of_its_function() {
    let sim = &mut *simulator();
    let (w, x, y) = (sim.floats([128]), sim.floats([2048, 128]), sim.floats([2048]));
    compare!(sim, logistic(&w, &x, &y), sim.floats([128]));

    let x = sim.floats([1 << 18]);
    compare!(sim, rosenbrock(&x), sim.floats([1 << 18]));

    let layer = |sim: &Simulator| layer_norm::Layer {
        x: sim.floats([256, 1024]),
        gain: sim.floats([1024]),
        bias: sim.floats([1024]),
    };
    let (own, v) = (layer(sim), sim.floats([256, 1024]));
    compare!(sim, layer_norm(&own, &v), layer(sim));

    let labels = sim.array([256], |k| (k * 389 % 1024) as u32);
    compare!(sim, cross_entropy(&v, &labels), sim.floats([256, 1024]));

    let (p, mass) = (sim.floats([512, 3]), sim.floats([512]));
    compare!(sim, n_body(&p, &mass), sim.floats([512, 3]));
}

#[test]
#[ignore = "needs the simulated driver"]
fn the_gradient_of_a_sum_over_pairs_stores_nothing_for_each_pair() {
    let (sim, n) = (&mut *simulator(), 512);
    let (p, mass, mut value, mut gradient) = (sim.floats([n, 3]), sim.floats([n]), sim.floats([]), sim.floats([n, 3]));
    let launch = sim.launch(|| n_body::automatic(&p, &mass, &mut value, &mut gradient));
    at_most("bytes written for each body", launch.get("global_write_bytes") / n as f64, 32.0);
}

#[fuse]
fn through_a_recurrence(x: &Vector<f32>, gradient: &mut Vector<f32>) {
    let f = |x| {
        let mut y = x;
        for t in 1..x.len() {
            y[t] = tanh(y[t - 1]) * y[t];
        }
        sum(y)
    };
    *gradient = grad(f, x);
}

#[fuse]
fn through_linear_steps(x: &Vector<f32>, steps: usize, gradient: &mut Vector<f32>) {
    let f = |x| {
        let mut y = x;
        for _ in 0..steps {
            y = 0.5 * y + x;
        }
        sum(y)
    };
    *gradient = grad(f, x);
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_loop_keeps_only_what_the_way_back_needs() {
    let (sim, n) = (&mut *simulator(), 2000);
    let (x, mut gradient) = (sim.floats([n]), sim.floats([n]));
    let written = |launch: traced::Launch| launch.get("global_write_bytes") / n as f64;
    at_most(
        "bytes for each step of a recurrence",
        written(sim.launch(|| through_a_recurrence(&x, &mut gradient))),
        64.0,
    );
    let launch = sim.launch(|| through_linear_steps(&x, 100, &mut gradient));
    at_most("bytes for each element, in 100 linear steps", written(launch), 16.0);
}
