//! What moving slices, scatters, sorts and matrix products cost, as a simulated GPU counts it. `--nocapture` prints the
//! figures.

mod child;
#[path = "../examples/cholesky/kernel.rs"]
mod kernel;
mod traced;

use gpu_fuse::{Device, Matrix, Result, Scalar, Vector, bf16, explain, fuse};
use traced::{Launch, Simulator, at_most, simulator};

#[fuse]
mod work {
    use gpu_fuse::{Array, Float, Matrix, Scalar, Vector};

    pub fn centre(x: &mut Vector<f32>, start: &Scalar<usize>, end: &Scalar<usize>) {
        x[start..end] -= mean(x[start..end]);
    }

    pub fn shift(m: &mut Matrix<f32>, side: &Scalar<usize>) {
        m[[1..=side, ..side]] = m[[..side, 1..=side]];
    }

    pub fn find(x: &Vector<f32>, start: &Scalar<usize>) -> Scalar<usize> {
        searchsorted(x[start..], 0.5)
    }

    pub fn product<T: Float>(a: &Matrix<T>, b: &Matrix<T>) -> Matrix<T> {
        dot(a, b)
    }

    pub fn layer(a: &Matrix<f32>, b: &Matrix<f32>, bias: &Vector<f32>) -> Matrix<f32> {
        (dot(a, b) + bias).max(0.0)
    }

    pub fn batched(a: &Array<f32, 3>) -> Array<f32, 3> {
        matmul(a, a)
    }

    pub fn put(x: &mut Vector<f32>, at: &Vector<u32>, v: &Vector<f32>) {
        x[at] = v;
    }

    pub fn add(x: &mut Vector<f32>, at: &Vector<u32>, v: &Vector<f32>) {
        x[at] += v;
    }

    pub fn add_rows(m: &mut Matrix<f32>, at: &Vector<u32>, v: &Matrix<f32>) {
        m[at] += v;
    }

    pub fn raise(x: &mut Vector<f32>, at: &Vector<u32>, v: &Vector<f32>) {
        *x = x.scatter_max(at, v);
    }

    pub fn count(at: &Vector<u32>, n: usize) -> Vector<usize> {
        bincount(at, n)
    }

    pub fn sorted(x: &Vector<f32>) -> Vector<f32> {
        sort(x)
    }

    pub fn places(x: &Vector<f32>) -> Vector<usize> {
        argsort(x)
    }

    pub fn best(x: &Vector<f32>) -> Vector<f32> {
        x.top_k(50).0
    }

    pub fn rearranged(m: &Matrix<f32>) -> Vector<f32> {
        concat([m, m.pad_axis(0, 1, 1, 0.0)], 0).windows_axis(1, 3).sum_axis(2).flatten()
    }
}

fn instructions(launch: &Launch) -> f64 {
    32.0 * launch.get("warp_instructions")
}

fn mixed(k: usize) -> u32 {
    ((0..3).fold(k as u64 + 1, |x, _| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15)) >> 32) as u32
}

/// Values of either sign, over 30 binades.
fn scattered(k: usize) -> f32 {
    mixed(k) as i32 as f32 / (1 << (k % 31)) as f32
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_slice_costs_its_own_size() {
    let sim = &mut *simulator();
    let (mut x, mut m) = (sim.floats([1 << 21]), sim.floats([1500, 1500]));
    let device = sim.device.clone();
    let at = |k: usize| Scalar::new(&device, k).unwrap();
    let start = at(1001);
    let [none, tenth, all] =
        [0, 200_000, 2_000_000].map(|len| at(1001 + len)).map(|end| sim.launch(|| work::centre(&mut x, &start, &end)));
    at_most("an empty slice, share of the instructions", instructions(&none) / instructions(&all), 0.03);
    at_most("a tenth of the slice, share of the instructions", instructions(&tenth) / instructions(&all), 0.13);
    at_most("a slice, instructions an element", instructions(&all) / 2e6, 30.0);
    at_most("a slice, times that it is moved", tenth.bytes() / 800_000.0, 3.1);
    // Most of that is the bound, which every thread reads.
    at_most("a search in a slice, times that it is moved", sim.launch(|| work::find(&x, &start)).bytes() / 8e6, 0.001);
    let [small, large] = [140, 1400].map(at).map(|side| sim.launch(|| work::shift(&mut m, &side)));
    at_most("a hundredth of a block, share of the instructions", instructions(&small) / instructions(&large), 0.03);
    at_most("a block that overlaps itself, times that it is moved", small.bytes() / (4.0 * 140.0 * 140.0), 4.5);
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_triangular_solve_reads_its_triangle() {
    let sim = &mut *simulator();
    let (l, b) = (sim.array([600, 600], |k| if k % 601 == 0 { 600.0 } else { 0.5 }), sim.array([600], |k| k as f64));
    let launch = sim.launch(|| kernel::cholesky::forward(&l, &b));
    // Half of the matrix, as much of the solution, and three scalars for each warp in each turn.
    at_most("a triangular solve, sectors over the matrix's", launch.sectors() / (600.0 * 600.0 / 4.0), 1.5);
    assert_eq!(launch.barriers(), 0.0);
    let launch = sim.launch(|| kernel::cholesky::solve(&l, &b));
    at_most("Cholesky and its solves, grid barriers a column", launch.barriers() / 600.0, 8.1);
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_product_uses_each_load_many_times() {
    let sim = &mut *simulator();
    let (a, bias, terms) = (sim.floats([512, 512]), sim.floats([512]), f64::from(1 << 27));
    let (wide, narrow) = (sim.array([512, 512], |k| k as f64), sim.array([512, 512], |k| bf16::from_f32(k as f32)));
    let launches = [
        ("f32", sim.launch(|| work::product(&a, &a))),
        ("f32, transposed", sim.launch(|| work::product(&a.t(), &a.t()))),
        ("f32, with a bias and a ReLU", sim.launch(|| work::layer(&a, &a, &bias))),
        ("f64", sim.launch(|| work::product(&wide, &wide))),
        ("bf16", sim.launch(|| work::product(&narrow, &narrow))),
    ];
    for (name, launch) in launches {
        at_most(&format!("512³ in {name}, instructions a multiply-add"), instructions(&launch) / terms, 1.6);
        at_most(&format!("512³ in {name}, bytes read a multiply-add"), launch.get("global_read_bytes") / terms, 0.125);
    }
    let small = sim.floats([20_000, 4, 4]);
    at_most(
        "4×4 products, instructions a result",
        instructions(&sim.launch(|| work::batched(&small))) / 320_000.0,
        120.0,
    );
}

/// A scatter's atomics hide those of its grid barriers. Each of those has two block barriers, and it has no others.
fn grid_barriers(launch: &Launch) -> f64 {
    assert!(launch.blocks() > 1.0);
    launch.get("block_barriers") / launch.blocks() / 2.0
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_scatter_takes_three_barriers() {
    let sim = &mut *simulator();
    let v = sim.array([100_000], scattered);
    for (targets, used) in [(64, 1), (64, 64), (50_000, 50_000), (1_000_000, 1_000_000)] {
        let (mut x, at) = (sim.floats([targets as usize]), sim.array([100_000], |k| mixed(k) % used));
        let launches = [
            ("=", sim.launch(|| work::put(&mut x, &at, &v))),
            ("+=", sim.launch(|| work::add(&mut x, &at, &v))),
            ("scatter_max", sim.launch(|| work::raise(&mut x, &at, &v))),
            ("bincount", sim.launch(|| work::count(&at, targets as usize))),
        ];
        for (name, launch) in launches {
            at_most(&format!("{name} to {used} of {targets}, grid barriers"), grid_barriers(&launch), 3.0);
        }
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_scatter_costs_its_values_wherever_they_go() {
    let sim = &mut *simulator();
    let (mut m, v) = (sim.floats([399, 128]), sim.floats([4096, 128]));
    let [hot, random] = [1, 399].map(|rows| {
        let at = sim.array([4096], |k| mixed(k) % rows);
        sim.launch(|| work::add_rows(&mut m, &at, &v))
    });
    at_most("one hot row, instructions over random rows'", instructions(&hot) / instructions(&random), 1.0);
    at_most("one hot row, atomics over random rows'", hot.get("atomics") / random.get("atomics"), 0.1);
    let (mut x, at, v) = (sim.floats([4_000_000]), sim.array([1000], |k| mixed(k) % 4_000_000), sim.floats([1000]));
    at_most(
        "few values to many targets, bytes a value",
        sim.launch(|| work::add(&mut x, &at, &v)).bytes() / 1000.0,
        300.0,
    );
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_scatter_has_the_same_bits_under_every_seed() {
    if !child::is_child() {
        let bits = [0, 1, 2, 3].map(|seed| child::run(child::again().env("CUDASIM_SEED", seed.to_string())));
        return assert!(bits[0].len() > 10_000 && bits.iter().all(|other| *other == bits[0]));
    }
    let sim = simulator();
    let v = sim.array([60_000], scattered);
    for (targets, used) in [(3, 3), (1000, 1000), (200_000, 500)] {
        let (mut x, at) = (sim.floats([targets]), sim.array([60_000], |k| mixed(k) % used));
        for scatter in [work::put, work::add] {
            scatter(&mut x, &at, &v).unwrap();
            child::report(format!("{:?}", &x.to_vec().unwrap()[..used as usize]));
        }
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_sort_grows_as_n_log_squared() {
    let sim = &mut *simulator();
    let mut check = |name: &str, call: &dyn Fn(&mut Simulator, &Vector<f32>) -> Launch| {
        let [few, more, many] = [2000, 20_000, 200_000].map(|n| {
            let x = sim.array([n], scattered);
            instructions(&call(sim, &x)) / (n as f64 * (n as f64).log2().powi(2))
        });
        at_most(&format!("{name}, instructions over n log² n"), many, 8.0);
        at_most(&format!("{name}, their growth at ten times the size"), (more / few).max(many / more), 1.0);
    };
    check("sort", &|sim, x| sim.launch(|| work::sorted(x)));
    check("argsort", &|sim, x| sim.launch(|| work::places(x)));
    check("top_k", &|sim, x| sim.launch(|| work::best(x)));
}

/// The bytes of scratch memory that `explain` gives for a call.
fn scratch<T>(call: impl FnOnce() -> Result<T>) -> f64 {
    let report = explain(|| call().unwrap()).1.to_string();
    report.split(" bytes of scratch").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn memory_grows_with_the_arrays() {
    let [few, many] = [20_000, 200_000].map(|n: usize| {
        let (device, side) = (Device::cpu(), n.isqrt());
        let [mut x, v] = [(); 2].map(|()| Vector::from_slice(&device, &Vec::from_iter((0..n).map(scattered))).unwrap());
        let (m, at) = (Matrix::full(&device, [side, side], 0.5).unwrap(), Vector::zeros(&device, [n]).unwrap());
        let (few_at, few_v) = (at.slice(..100).unwrap(), v.slice(..100).unwrap());
        [
            ("a product", scratch(|| work::product(&m, &m)), 10.5),
            ("a scatter", scratch(|| work::add(&mut x, &at, &v)), 10.5),
            ("a scatter of few values", scratch(|| work::add(&mut x, &few_at, &few_v)), 1.0),
            ("argsort", scratch(|| work::places(&x)), 10.5),
            ("rearranging", scratch(|| work::rearranged(&m)), 10.5),
        ]
    });
    for ((name, few, _), (_, many, limit)) in few.into_iter().zip(many) {
        at_most(&format!("{name}, scratch at ten times the size"), many / few, limit);
    }
}
