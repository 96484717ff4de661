//! What calls cost a GPU in launches, bytes and barriers, as the trace of a simulated driver counts them.
//! The figures are for its default of four multiprocessors. `--nocapture` prints them.

mod traced;

use gpu_fuse::{ArrayRef, Scalar, bf16, fuse};
use serde_json::Value;
use traced::{at_most, simulator};

#[fuse]
mod work {
    use gpu_fuse::{Float, Matrix, Scalar, Vector};

    pub fn project(a: &Vector<f32>, b: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>) -> Vector<f32> {
        dot(a, b) * c + d
    }

    pub fn rescale(a: &Vector<f32>, c: &Vector<f32>, d: &Vector<f32>) -> Vector<f32> {
        sum(a) * c + d
    }

    pub fn by_trace(m: &Matrix<f32>, c: &Vector<f32>, d: &Vector<f32>) -> Vector<f32> {
        trace(m) * c + d
    }

    pub fn diagonal_sum(m: &Matrix<f32>) -> Scalar<f32> {
        trace(m)
    }

    pub fn total(x: &Vector<f32>) -> f32 {
        sum(x)
    }

    pub fn softmax(x: &Vector<f32>) -> Vector<f32> {
        let e = exp(x - max(x));
        e / sum(e)
    }

    pub fn standardise(x: &Vector<f32>) -> Vector<f32> {
        (x - mean(x)) / std(x)
    }

    pub fn row_softmax<T: Float>(x: &Matrix<T>) -> Matrix<T> {
        let e = exp(x - x.max_keepdim(1));
        e / e.sum_keepdim(1)
    }

    pub fn layer_norm(x: &Matrix<f32>, gain: &Vector<f32>, bias: &Vector<f32>) -> Matrix<f32> {
        (x - x.mean_keepdim(1)) * rsqrt(x.var_keepdim(1) + 1e-5) * gain + bias
    }

    pub fn column_sums(x: &Matrix<f32>) -> Vector<f32> {
        x.sum_axis(0)
    }

    pub fn add_transposed(a: &Matrix<f32>, b: &Matrix<f32>) -> Matrix<f32> {
        a + b.t()
    }

    pub fn n_body(position: &mut Matrix<f32>, velocity: &mut Matrix<f32>, mass: &Vector<f32>) {
        let apart = position - position.insert_axis(1);
        let pull = mass.insert_axis(1) * rsqrt((apart * apart).sum_keepdim(2) + 0.01).powi(3);
        *velocity += 0.01 * (apart * pull).sum_axis(1);
        *position += 0.01 * velocity;
    }

    pub fn relax(x: &Vector<f32>) -> Vector<f32> {
        let mut y = x;
        for _ in 0..40 {
            y = 0.5 * (y + x) - 0.25 * mean(y);
        }
        y
    }

    pub fn logistic(rate: &Vector<f32>, steps: u32) -> Vector<f32> {
        let mut x = full(rate.shape(), 0.5);
        for _ in 0..steps {
            x = rate * x * (1.0 - x);
        }
        x
    }

    pub fn jacobi(u: &mut Matrix<f32>, steps: u32) {
        for _ in 0..steps {
            let new = 0.25 * (u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]);
            let change = max(abs(new - u[[1..-1, 1..-1]]));
            u[[1..-1, 1..-1]] = new;
            if change < 0.0 {
                break;
            }
        }
    }

    pub fn cg(
        values: &Vector<f64>,
        columns: &Vector<u32>,
        rows: &Vector<u32>,
        b: &Vector<f64>,
        steps: u32,
    ) -> Vector<f64> {
        let (mut x, mut r, mut p) = (zeros_like(b), b, b / 4.0);
        let mut rz = dot(r, p);
        for _ in 0..steps {
            let ap = segment_sum(values * p[columns], rows);
            let alpha = rz / dot(p, ap);
            x += alpha * p;
            r -= alpha * ap;
            if norm(r) < 0.0 {
                break;
            }
            let z = r / 4.0;
            let next = dot(r, z);
            p = z + next / rz * p;
            rz = next;
        }
        x
    }

    pub fn segments(values: &Vector<f32>, rows: &Vector<u32>) -> Vector<f32> {
        segment_sum(values, rows)
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_scalar_that_feeds_an_array_costs_one_launch() {
    let mut sim = simulator();
    for n in [3, 1000, 1_000_000] {
        let ([a, b, c, d], m) = ([(); 4].map(|()| sim.floats([n])), sim.floats([128, 128]));
        let project = sim.launch(|| work::project(&a, &b, &c, &d));
        sim.launch(|| work::rescale(&a, &c, &d));
        sim.launch(|| work::softmax(&a));
        let by_trace = sim.launch(|| work::by_trace(&m, &c, &d));
        assert_eq!((by_trace.barriers(), project.barriers()), (0.0, f64::from(n > 1000)));
        if n == 1_000_000 {
            at_most("dot(a, b) * c + d, bytes over 20 n", project.bytes() / (20 * n) as f64, 1.02);
            at_most(
                "dot(a, b) * c + d, share of narrow bytes",
                1.0 - project.get("wide_bytes") / project.bytes(),
                0.05,
            );
        }
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn single_values_move_alone() {
    let mut sim = simulator();
    let (m, x) = (sim.floats([128, 128]), sim.floats([100_000]));
    assert_eq!(sim.launch(|| work::diagonal_sum(&m)).bytes(), 128.0 * 4.0 + 4.0);
    let ops =
        |events: &[Value]| events.iter().map(|event| event["op"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
    let get = sim.warm(|| m.get([5, 7]));
    assert_eq!((ops(&get), &get[0]["bytes"]), (vec!["d2h".into(), "sync".into()], &4.into()));
    let total = sim.warm(|| work::total(&x));
    assert_eq!((ops(&total), &total[0]["cooperative"]), (vec!["launch".into(), "sync".into()], &false.into()));
    let scalar = Scalar::new(&sim.device, 1.0f64).unwrap();
    assert_eq!(sim.warm(|| scalar.item())[0]["bytes"], 8);
}

#[test]
#[ignore = "needs the simulated driver"]
fn what_two_phases_read_stays_on_chip() {
    let mut sim = simulator();
    for (n, limit) in [(150_000, 2.05), (2_000_000, 3.02)] {
        let x = sim.floats([n]);
        for (name, work) in
            [("softmax", work::softmax as fn(&ArrayRef<f32, 1>) -> _), ("standardise", work::standardise)]
        {
            let launch = sim.launch(|| work(&x));
            at_most(&format!("{name} of {n}, arrays moved"), launch.bytes() / (4 * n) as f64, limit);
            assert_eq!(launch.barriers(), 1.0);
        }
    }
    let x = sim.floats([60_000]);
    at_most("40 steps on 60000, arrays moved", sim.launch(|| work::relax(&x)).bytes() / 240_000.0, 2.5);
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_row_is_read_once() {
    let mut sim = simulator();
    for shape @ [rows, len] in [[20_000, 10], [700, 1024], [400, 4099]] {
        let (x, gain, bytes) = (sim.floats(shape), sim.floats([len]), (4 * rows * len) as f64);
        let softmax = sim.launch(|| work::row_softmax(&x));
        at_most(&format!("row softmax of {shape:?}, matrices moved"), softmax.bytes() / bytes, 2.05);
        let norm = sim.launch(|| work::layer_norm(&x, &gain, &gain));
        at_most(&format!("layer norm of {shape:?}, matrices moved"), norm.bytes() / bytes, 2.05);
    }
    let halves = sim.array([64, 1024], |k| bf16::from_f32((k % 7) as f32));
    let launch = sim.launch(|| work::row_softmax(&halves));
    assert_eq!((launch.bytes(), launch.get("wide_bytes")), (4.0 * 65536.0, 4.0 * 65536.0));
    let long = sim.floats([2, 200_000]);
    assert!(sim.launch(|| work::row_softmax(&long)).blocks() > 2.0, "a few long rows are split across blocks");
}

#[test]
#[ignore = "needs the simulated driver"]
fn long_and_unaligned_rows_have_wide_accesses() {
    let mut sim = simulator();
    // The last does not fit on the chip, so one of its two passes reads a part of it again.
    for (len, limit) in [(1001, 2.0), (32_768, 2.0), (50_257, 2.0), (131_072, 2.5)] {
        let x = sim.array([16, len], |k| bf16::from_f32((k % 7) as f32));
        let launch = sim.launch(|| work::row_softmax(&x));
        at_most(&format!("bf16 softmax of {len}, matrices moved"), launch.bytes() / (2 * x.len()) as f64, limit);
        let narrow = 1.0 - launch.get("wide_bytes") / launch.bytes();
        at_most(&format!("bf16 softmax of {len}, share of narrow bytes"), narrow, 14.0 / len as f64);
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn columns_and_transposes_are_coalesced() {
    let mut sim = simulator();
    for shape @ [rows, columns] in [[512, 512], [301, 1003], [30_000, 5]] {
        let (a, b, sectors) = (sim.floats(shape), sim.floats([columns, rows]), (rows * columns) as f64 / 8.0);
        let sums = sim.launch(|| work::column_sums(&a));
        at_most(&format!("sum_axis(0) of {shape:?}, sectors over the fewest"), sums.sectors() / sectors, 1.6);
        let sum = sim.launch(|| work::add_transposed(&a, &b));
        at_most(&format!("a + b.t() of {shape:?}, sectors over the fewest"), sum.sectors() / (3.0 * sectors), 1.6);
        let copy = sim.launch(|| b.t().to_array());
        at_most(
            &format!("b.t().to_array() of {shape:?}, sectors over the fewest"),
            copy.sectors() / (2.0 * sectors),
            1.6,
        );
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_broadcast_intermediate_is_never_stored() {
    let mut sim = simulator();
    for n in [100, 400] {
        let (mut position, mut velocity, mass) = (sim.floats([n, 3]), sim.floats([n, 3]), sim.floats([n]));
        let launch = sim.launch(|| work::n_body(&mut position, &mut velocity, &mass));
        at_most(
            &format!("n-body of {n}, bytes written for each body"),
            launch.get("global_write_bytes") / n as f64,
            48.0,
        );
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn loops_have_only_the_barriers_that_their_data_needs() {
    let mut sim = simulator();
    for (n, barriers) in [(500, 0.0), (20_000, 3.0)] {
        // Each row has itself and the rows on either side, in a ring.
        let values = sim.array([3 * n], |k| if k % 3 == 1 { 4.0 } else { -1.0 });
        let (columns, rows) =
            (sim.array([3 * n], |k| ((k / 3 + k % 3 + n - 1) % n) as u32), sim.array([n + 1], |k| 3 * k as u32));
        let b = sim.array([n], |k| (k % 5) as f64);
        let [few, many] = [2, 6].map(|steps| sim.launch(|| work::cg(&values, &columns, &rows, &b, steps)));
        at_most(&format!("CG on {n}, grid barriers an iteration"), (many.barriers() - few.barriers()) / 4.0, barriers);
        assert_eq!(many.blocks() == 1.0, n == 500);
    }

    let mut u = sim.floats([202, 202]);
    let [few, many] = [2, 6].map(|steps| sim.launch(|| work::jacobi(&mut u, steps)));
    at_most("Jacobi, grid barriers a step", (many.barriers() - few.barriers()) / 4.0, 1.0);
    // One more follows the copy to scratch memory. The test that ends the loop needs none.
    at_most("Jacobi, grid barriers in two steps", few.barriers(), 3.0);
    let written = (many.get("global_write_bytes") - few.get("global_write_bytes")) / 4.0;
    at_most("Jacobi, interiors written a step", written / 160_000.0, 1.001);

    let rate = sim.floats([500_000]);
    let launch = sim.launch(|| work::logistic(&rate, 10));
    assert_eq!((launch.bytes(), launch.barriers(), &launch.0["cooperative"]), (4e6, 0.0, &false.into()));
}

#[test]
#[ignore = "needs the simulated driver"]
fn skewed_segments_stay_coalesced() {
    let mut sim = simulator();
    // Most of the values are in two segments, which every block must then help with.
    let offset = |row: usize| (5 * row + 200_000 * usize::from(row > 10) + 300_000 * usize::from(row > 9000)) as u32;
    let (values, rows) = (sim.floats([offset(10_000) as usize]), sim.array([10_001], offset));
    let launch = sim.launch(|| work::segments(&values, &rows));
    at_most("skewed segments, sectors over the fewest", launch.sectors() / ((values.len() + 20_000) as f64 / 8.0), 1.6);
    assert!(launch.blocks() >= 4.0);
}
