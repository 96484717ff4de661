//! Fusing never costs more than not fusing: natural code beside the same work in several calls, or in a cheap spelling,
//! as a simulated GPU counts it. `--nocapture` prints the figures.

#[path = "../examples/nbody/kernel.rs"]
mod nbody;
mod traced;

use gpu_fuse::{Device, Matrix, Result, Vector, explain, fuse};
use traced::{Simulator, at_most, simulator};

#[fuse]
mod work {
    use gpu_fuse::{Array, Float, Matrix, Vector};

    pub fn gelu(x: &Vector<f32>) -> Vector<f32> {
        0.5 * x * (1.0 + tanh(0.797_884_6 * (x + 0.044715 * x * x * x)))
    }

    pub fn apply(w: &Matrix<f32>, x: &Vector<f32>) -> Vector<f32> {
        dot(w, x)
    }

    pub fn apply_to_gelu(w: &Matrix<f32>, x: &Vector<f32>) -> Vector<f32> {
        dot(w, gelu(x))
    }

    pub fn product(a: &Matrix<f32>, b: &Matrix<f32>) -> Matrix<f32> {
        (a.insert_axis(2) * b).sum_axis(1)
    }

    pub fn cube(a: &Matrix<f32>) -> Matrix<f32> {
        product(product(a, a), a)
    }

    /// The first product is larger than any argument.
    pub fn some_rows(a: &Matrix<f32>, b: &Matrix<f32>, rows: &Vector<u32>) -> Matrix<f32> {
        product(product(a, b.t()), b)[rows]
    }

    pub fn rolled_rows(a: &Matrix<f32>, b: &Matrix<f32>) -> Matrix<f32> {
        product(tanh(product(a, b.t())), b).roll_axis(0, 5)
    }

    pub fn weights(q: &Matrix<f32>) -> Matrix<f32> {
        let scores = product(q, q.t());
        let e = exp(scores - scores.max_keepdim(1));
        e / e.sum_keepdim(1)
    }

    pub fn attention(q: &Matrix<f32>) -> Matrix<f32> {
        product(weights(q), q)
    }

    pub fn doubled(a: &Vector<f32>) -> Vector<f32> {
        a * 2.0
    }

    pub fn either(a: &Vector<f32>, slow: bool) -> Vector<f32> {
        if slow { tan(a) } else { a * 2.0 }
    }

    pub fn squared(a: &Vector<f32>) -> Vector<f32> {
        a.powf(2.0)
    }

    pub fn step(from: &Matrix<f32>, to: &mut Matrix<f32>) {
        to[[1..-1, 1..-1]] =
            0.25 * (from[[..-2, 1..-1]] + from[[2.., 1..-1]] + from[[1..-1, ..-2]] + from[[1..-1, 2..]]);
    }

    pub fn two_stencils(a: &mut Matrix<f32>, b: &mut Matrix<f32>, steps: usize) {
        for _ in 0..steps {
            step(a, b);
            step(b, a);
        }
    }

    pub fn insulated(u: &mut Matrix<f32>, steps: usize) {
        for _ in 0..steps {
            u[[1..-1, 1..-1]] = 0.25 * (u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]);
            u[[.., -1]] = u[[.., -2]];
            u[[0, ..]] = u[[1, ..]];
            u[[.., 0]] = u[[.., 1]];
            u[[-1, ..]] = u[[-2, ..]];
        }
    }

    pub fn named_row(m: &mut Matrix<f32>) {
        let [rows, columns] = m.shape();
        for i in 1..rows {
            let up = m[[i - 1, ..]];
            for j in 1..columns {
                m[[i, j]] = 0.5 * (up[j] + m[[i, j - 1]]);
            }
        }
    }

    pub fn tried_rows<T: Float>(m: &mut Matrix<T>) {
        for i in 0..m.shape()[0] {
            let mut next = m;
            next[[i, ..]] += 1.0;
            *m = if i % 2 == 0 { next } else { m };
        }
    }

    pub fn scale_some(m: &mut Matrix<f32>, x: &Vector<f32>) {
        for i in 0..x.len() {
            if x[i] > 0.5 {
                m[[i, 0]] = x[i] / max(x);
            }
        }
    }

    pub fn filter(signal: &Vector<f32>, out: &mut Vector<f32>, steps: usize) {
        for k in 0..steps {
            *out += signal[arange(out.len()) + k];
        }
    }

    pub fn chase(next: &Vector<u32>, at: &mut Vector<u32>, steps: usize) {
        for _ in 0..steps {
            *at = next[at];
        }
    }

    pub fn chase_twice(next: &Vector<u32>, at: &mut Vector<u32>, steps: usize) {
        chase(next, at, steps);
        chase(next, at, steps);
    }

    pub fn look_up(x: &Vector<f32>, ids: &Vector<u32>) -> Vector<f32> {
        x[ids]
    }

    pub fn channel_sums(x: &Array<f32, 4>) -> Vector<f32> {
        x.sum_axis(3).sum_axis(2).sum_axis(0)
    }

    pub fn running(x: &Vector<f32>) -> Vector<f32> {
        let mut y = x;
        for i in 1..y.len() {
            y[i] += 0.5 * y[i - 1];
        }
        y
    }

    pub fn gauss_seidel(u: &mut Matrix<f32>) {
        let [rows, columns] = u.shape();
        for i in 1..rows - 1 {
            for j in 1..columns - 1 {
                u[[i, j]] = 0.25 * (u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j + 1]] + u[[i, j - 1]]);
            }
        }
    }

    pub fn eigenvectors(m: &Array<f32, 3>, v: &mut Matrix<f32>, steps: usize) {
        for _ in 0..steps {
            let w = (m * v.insert_axis(1)).sum_axis(2);
            *v = w / w.norm_keepdim(1);
        }
    }

    pub fn declared_eigenvectors(m: &Array<f32, 3>, v: &mut Matrix<f32>, steps: usize) {
        let [_, 3, 3] = m.shape();
        eigenvectors(m, v, steps);
    }

    pub fn tridiagonal(lower: &Matrix<f32>, middle: &Matrix<f32>, upper: &Matrix<f32>, x: &mut Matrix<f32>) {
        let ([_, n], mut ratio) = (x.shape(), zeros_like(x));
        for j in 1..n {
            let pivot = middle[[.., j]] - lower[[.., j]] * ratio[[.., j - 1]];
            ratio[[.., j]] = upper[[.., j]] / pivot;
            x[[.., j]] = (x[[.., j]] - lower[[.., j]] * x[[.., j - 1]]) / pivot;
        }
        for j in (1..n).rev() {
            x[[.., j - 1]] -= ratio[[.., j - 1]] * x[[.., j]];
        }
    }
}

fn instructions<T>(sim: &mut Simulator, call: impl FnMut() -> Result<T>) -> f64 {
    sim.launch(call).get("warp_instructions")
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_gather_repeats_nothing_within_its_source() {
    let sim = &mut *simulator();
    let (a, b, rows) = (sim.floats([96, 48]), sim.floats([80, 48]), sim.array([96], |k| (k * 7 % 96) as u32));
    let first = work::product(&a, &b.t()).unwrap();
    let apart = instructions(sim, || work::product(&a, &b.t())) + instructions(sim, || work::product(&first, &b));
    at_most("gathered rows of (A B) C", instructions(sim, || work::some_rows(&a, &b, &rows)) / apart, 1.5);
    at_most("rolled rows of tanh(A B) C", instructions(sim, || work::rolled_rows(&a, &b)) / apart, 1.5);

    let [all, some] = [work::product(&first, &b), work::some_rows(&a, &b, &rows)].map(|m| m.unwrap().to_vec().unwrap());
    let expected = |k: usize| all[k / 48 * 7 % 96 * 48 + k % 48];
    assert!(some.iter().enumerate().all(|(k, x)| (x - expected(k)).abs() <= 1e-4 * expected(k).abs().max(1.0)));
}

#[test]
#[ignore = "needs the simulated driver"]
fn one_call_does_little_more_than_several() {
    let sim = &mut *simulator();
    let (w, x, a, q) = (sim.floats([384, 1024]), sim.floats([1024]), sim.floats([64, 64]), sim.floats([96, 48]));
    let apart = instructions(sim, || work::gelu(&x)) + instructions(sim, || work::apply(&w, &x));
    at_most("dot(w, gelu(x))", instructions(sim, || work::apply_to_gelu(&w, &x)) / apart, 1.25);
    at_most(
        "(A B) C",
        instructions(sim, || work::cube(&a)) / (2.0 * instructions(sim, || work::product(&a, &a))),
        1.25,
    );
    let weights = work::weights(&q).unwrap();
    let apart = instructions(sim, || work::weights(&q)) + instructions(sim, || work::product(&weights, &q));
    at_most("attention", instructions(sim, || work::attention(&q)) / apart, 1.25);

    let (mut u, mut v) = (sim.floats([150, 150]), sim.floats([150, 150]));
    let one = sim.launch(|| work::step(&u, &mut v));
    let two = sim.launch(|| work::two_stencils(&mut u, &mut v, 5));
    at_most("two stencils", two.get("warp_instructions") / (10.0 * one.get("warp_instructions")), 1.25);
    at_most("two stencils, bytes", two.bytes() / (10.0 * one.bytes()), 1.0);
    at_most(
        "a stencil with edges, bytes",
        sim.launch(|| work::insulated(&mut u, 10)).bytes() / (10.0 * one.bytes()),
        1.25,
    );
}

#[test]
#[ignore = "needs the simulated driver"]
fn natural_spellings_cost_what_cheap_ones_do() {
    let sim = &mut *simulator();
    let a = sim.floats([200_000]);
    let cheap = instructions(sim, || work::doubled(&a));
    at_most("a side that is not taken", instructions(sim, || work::either(&a, false)) / cheap, 2.0);
    at_most("powf(2.0)", instructions(sim, || work::squared(&a)) / cheap, 1.1);
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_store_to_a_row_costs_that_row() {
    let sim = &mut *simulator();
    let [few, many] = [50, 200].map(|rows| {
        let (mut m, x) = (sim.floats([rows, 8]), sim.floats([rows]));
        let launches = [
            sim.launch(|| work::named_row(&mut m)),
            sim.launch(|| work::tried_rows(&mut m)),
            sim.launch(|| work::scale_some(&mut m, &x)),
        ];
        launches.map(|launch| launch.bytes())
    });
    for (name, (few, many)) in
        ["a named row", "tried rows", "an invariant under an if"].into_iter().zip(few.into_iter().zip(many))
    {
        at_most(&format!("{name}, bytes for 4 times the rows"), many / few, 4.5);
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_check_adds_no_barrier() {
    let sim = &mut *simulator();
    let (signal, mut out) = (sim.floats([20_010]), sim.floats([20_000]));
    let (next, mut at) = (sim.array([100], |k| (k as u32 + 1) % 100), sim.array([20_000], |k| k as u32 % 100));
    let launches = [
        sim.launch(|| work::filter(&signal, &mut out, 10)),
        sim.launch(|| work::chase(&next, &mut at, 10)),
        sim.launch(|| work::look_up(&signal, &at)),
    ];
    assert_eq!(launches.map(|launch| launch.get("atomics") + launch.get("block_barriers")), [0.0; 3]);
    // A fault must keep a later loop from beginning.
    at_most("two loops of gathers, barriers", sim.launch(|| work::chase_twice(&next, &mut at, 10)).barriers(), 1.0);
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_chain_of_sums_fills_the_chip() {
    let sim = &mut *simulator();
    let x = sim.floats([16, 3, 64, 64]);
    let launch = sim.launch(|| work::channel_sums(&x));
    assert!(launch.blocks() > 4.0, "{}", launch.0);
    at_most("a chain of sums, arrays moved", launch.bytes() / (4 * x.len()) as f64, 1.01);
}

#[test]
#[ignore = "needs the simulated driver"]
fn scalar_code_runs_on_one_thread() {
    let sim = &mut *simulator();
    let (x, mut u) = (sim.floats([20_000]), sim.floats([50, 50]));
    let launch = sim.launch(|| work::running(&x));
    at_most("a recurrence, warp instructions a step", launch.get("warp_instructions") / 20_000.0, 25.0);
    at_most("a recurrence, barriers", launch.barriers(), 1.0);
    let launch = sim.launch(|| work::gauss_seidel(&mut u));
    at_most("a scalar sweep, bytes an element", launch.bytes() / 2500.0, 20.0);
    at_most("a scalar sweep, warp instructions an element", launch.get("warp_instructions") / 2500.0, 45.0);
    assert_eq!(launch.get("block_barriers"), 0.0);
}

#[test]
#[ignore = "needs the simulated driver"]
fn rows_that_never_meet_wait_for_no_other() {
    let sim = &mut *simulator();
    let (m, mut v) = (sim.floats([10_000, 3, 3]), sim.floats([10_000, 3]));
    let [few, many] = [2, 10].map(|steps| sim.launch(|| work::eigenvectors(&m, &mut v, steps)));
    assert_eq!((few.barriers(), few.get("block_barriers")), (many.barriers(), many.get("block_barriers")));
    let declared = sim.launch(|| work::declared_eigenvectors(&m, &mut v, 10));
    assert_eq!((declared.bytes(), declared.barriers()), (4.0 * 150_000.0, 0.0));

    let [a, b, c, mut x] = [(); 4].map(|()| sim.floats([1000, 64]));
    let launch = sim.launch(|| work::tridiagonal(&a, &b, &c, &mut x));
    at_most("tridiagonal systems, barriers", launch.barriers(), 2.0);
    at_most("tridiagonal systems, sectors over the fewest", launch.sectors() / (5.0 * 8000.0), 5.0);
    let [a, b, c, mut x] = [(); 4].map(|()| sim.floats([64, 1000]));
    let in_columns = sim.launch(|| work::tridiagonal(&a.t(), &b.t(), &c.t(), &mut x.t_mut()));
    at_most("tridiagonal systems in rows, sectors over those in columns", launch.sectors() / in_columns.sectors(), 2.0);
}

#[test]
#[ignore = "needs the simulated driver"]
fn n_body_keeps_its_coordinates_in_registers() {
    let sim = &mut *simulator();
    let (mut position, mut velocity, mass) = (sim.floats([1024, 3]), sim.floats([1024, 3]), sim.floats([1024]));
    let warps = instructions(sim, || nbody::step(&mut position, &mut velocity, &mass, 0.01));
    at_most("n-body, instructions a pair", 32.0 * warps / (1024.0 * 1024.0), 40.0);
}

/// The bytes of scratch memory that `explain` gives for a call.
fn scratch<T>(call: impl FnOnce() -> Result<T>) -> f64 {
    let report = explain(|| call().unwrap()).1.to_string();
    report.split(" bytes of scratch").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap()
}

/// A function that repeats some statements 4 times for each `*`.
macro_rules! repeated {
    ($name:ident, $y:ident, [] $($body:tt)*) => {
        #[fuse]
        fn $name(x: &Vector<f32>) -> Vector<f32> {
            let mut $y = x;
            $($body)*
            $y
        }
    };
    ($name:ident, $y:ident, [* $($more:tt)*] $($body:tt)*) => {
        repeated!($name, $y, [$($more)*] $($body)* $($body)* $($body)* $($body)*);
    };
}

#[test]
fn scratch_memory_is_used_again() {
    repeated!(stencils, y, [* * *] y = 0.5 * (y.roll_axis(0, 1) + y.roll_axis(0, -1)););
    repeated!(means, y, [* * *] y = tanh(y - mean(y)););
    let x = Vector::from_slice(&Device::cpu(), &[1.0; 1024]).unwrap();
    at_most("64 stencils, arrays of scratch", scratch(|| stencils(&x)) / 4096.0, 2.0);
    at_most("64 means, arrays of scratch", scratch(|| means(&x)) / 4096.0, 2.0);
    let q = Matrix::from_shape(&Device::cpu(), [1500, 5], &[0.1; 7500]).unwrap();
    at_most(
        "attention, share of its scores in scratch",
        scratch(|| work::attention(&q)) / (4.0 * 1500.0 * 1500.0),
        0.25,
    );
}
