//! Control flow and the indirect forms, against the same algorithms in plain `f64` Rust.

mod common;

use common::devices;
use gpu_fuse::{Device, Error, Matrix, Result, Scalar, Vector, fuse};

/// One size for a single block, and one that spans many.
const SIZES: [usize; 2] = [37, 20_011];

fn wave(n: usize, phase: f64) -> Vec<f64> {
    (0..n).map(|k| (k as f64 * 0.731 + phase).sin()).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
fn assert_close(found: &[f64], wanted: &[f64], tolerance: f64) {
    assert_eq!(found.len(), wanted.len());
    for (k, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!((found - wanted).abs() <= tolerance * wanted.abs().max(1.0), "at {k}: {found}, not {wanted}");
    }
}

/// A fault is reported by the call or by the next wait, and only once.
#[track_caller]
fn fault<T>(device: &Device, call: Result<T>) -> Error {
    let error = call.and_then(|_| device.synchronize()).expect_err("a fault");
    device.synchronize().expect("a usable device");
    error
}

#[fuse]
fn relax(x: &Vector<f64>, steps: usize) -> (Vector<f64>, usize) {
    let (mut y, mut done) = (x, 0);
    for _ in 0..steps {
        y = 0.5 * (y + x) - 0.25 * mean(y);
        done += 1;
    }
    (y, done)
}

#[test]
fn loops_run_zero_one_and_many_times() -> Result<()> {
    for (device, n) in devices().into_iter().flat_map(|device| [0, 1, 37, 20_011].map(|n| (device.clone(), n))) {
        let x = wave(n, 1.0);
        for steps in [0, 1, 7] {
            let mut y = x.clone();
            for _ in 0..steps {
                let mean = y.iter().sum::<f64>() / n as f64;
                y = y.iter().zip(&x).map(|(y, x)| 0.5 * (y + x) - 0.25 * mean).collect();
            }
            let (found, done) = relax(&Vector::from_slice(&device, &x)?, steps)?;
            assert_close(&found.to_vec()?, &y, 1e-12);
            assert_eq!(done, steps);
        }
    }
    Ok(())
}

struct Bounds {
    low: i64,
    high: i64,
}

#[fuse]
fn counting(_on: &Device, bounds: &Bounds, step: usize) -> (i64, i64, i64, u32) {
    let (mut up, mut down, mut pairs) = (0, 0, 0);
    for i in (bounds.low..bounds.high).step_by(step) {
        up = 3 * up + i;
    }
    for i in (bounds.low..=bounds.high).rev().step_by(step).rev() {
        down = 3 * down + i;
    }
    'outer: for i in 0..10 {
        for j in 0.. {
            if j > i {
                continue 'outer;
            } else if i + j == 13 {
                break 'outer;
            }
            if (i + j) % 3 == 0 {
                continue;
            }
            pairs += i * j;
        }
    }
    let mut last = 0u8;
    for i in 250..=255u8 {
        last = i;
    }
    (up, down, pairs, last as u32)
}

#[test]
fn ranges_and_jumps_mean_what_they_do_in_rust() -> Result<()> {
    let inner = |i: i64| (0..=i).map(move |j| (i, j));
    let pairs = (0..10).flat_map(inner).take_while(|(i, j)| i + j != 13).filter(|(i, j)| (i + j) % 3 != 0);
    let pairs: i64 = pairs.map(|(i, j)| i * j).sum();
    for device in devices() {
        for (low, high, step) in [(-4, 9, 1), (-4, 9, 3), (5, 5, 2), (7, 2, 1)] {
            let up = (low..high).step_by(step).fold(0, |sum, i| 3 * sum + i);
            let down = (low..=high).rev().step_by(step).collect::<Vec<_>>().iter().rev().fold(0, |sum, i| 3 * sum + i);
            assert_eq!(counting(&device, &Bounds { low, high }, step)?, (up, down, pairs, 255));
        }
        let error = counting(&device, &Bounds { low: 0, high: 3 }, 0).unwrap_err();
        assert!(matches!(error, Error::DivisionByZero { .. }), "{error}");
    }
    Ok(())
}

#[fuse]
fn shrink(x: &mut Vector<f64>, history: &mut Vector<f64>, limit: f64) -> (usize, Vector<f64>) {
    let before = x;
    let mut k = 0;
    while norm(x) > limit {
        history[k] = norm(x);
        if k % 2 == 0 {
            *x *= 0.5;
        } else if max(x) > 0.0 {
            x[1..] = 0.75 * x[..-1];
        }
        k += 1;
    }
    (k, before - x)
}

#[test]
fn branches_update_in_place_and_old_values_stay() -> Result<()> {
    for (device, n) in devices().into_iter().flat_map(|device| SIZES.map(|n| (device.clone(), n))) {
        let start = wave(n, 0.3);
        let (mut x, mut history) = (start.clone(), Vec::new());
        while dot(&x, &x).sqrt() > 0.5 {
            history.push(dot(&x, &x).sqrt());
            x = match history.len() % 2 {
                1 => x.iter().map(|x| x * 0.5).collect(),
                _ => x[..1].iter().copied().chain(x[..n - 1].iter().map(|x| 0.75 * x)).collect(),
            };
        }
        let (mut array, mut log) = (Vector::from_slice(&device, &start)?, Vector::zeros(&device, [history.len()])?);
        let (steps, change) = shrink(&mut array, &mut log, 0.5)?;
        assert_eq!(steps, history.len());
        assert_close(&array.to_vec()?, &x, 1e-12);
        assert_close(&log.to_vec()?, &history, 1e-12);
        assert_close(&change.to_vec()?, &start.iter().zip(&x).map(|(a, b)| a - b).collect::<Vec<_>>(), 1e-12);

        // A NaN fails every comparison, so the loop does not begin.
        array.set(n / 2, f64::NAN)?;
        assert_eq!(shrink(&mut array, &mut log, 0.5)?.0, 0);

        // With a negative limit it would never end, but the history does.
        let call = shrink(&mut Vector::from_slice(&device, &start)?, &mut log.slice_mut(..3)?, -1.0);
        let error = fault(&device, call);
        assert!(matches!(error, Error::OutOfBounds { .. }) && error.to_string().contains("shrink"), "{error}");
    }
    Ok(())
}

#[fuse]
fn chase(next: &Vector<i32>, at: &mut Vector<i32>, total: &mut Scalar<i32>) {
    loop {
        *at = next[at];
        *total += 1000 / max(at);
    }
}

#[test]
fn a_fault_ends_a_loop_with_barriers_in_every_block() -> Result<()> {
    for (device, n) in devices().into_iter().flat_map(|device| SIZES.map(|n| (device.clone(), n))) {
        let mut total = Scalar::new(&device, 0)?;
        // One element, far from the others, walks off the end; or else all arrive at zero.
        let mut at = Vector::full(&device, [n], 1)?;
        at.set(n - 2, 2)?;
        let error = fault(&device, chase(&Vector::from_slice(&device, &[0, 1, 3, 4, 5])?, &mut at, &mut total));
        assert!(matches!(error, Error::OutOfBounds { .. }), "{error}");
        at.fill(3)?;
        let error = fault(&device, chase(&Vector::from_slice(&device, &[0, 0, 1, 2])?, &mut at, &mut total));
        assert!(matches!(error, Error::DivisionByZero { .. }), "{error}");
    }
    Ok(())
}

#[test]
fn a_fault_keeps_a_later_loop_from_beginning() -> Result<()> {
    /// After a bad index, the second loop would divide by zero, and never end.
    #[fuse]
    fn walk_then_halve(next: &Vector<i32>, at: &mut Vector<i32>, steps: u32) {
        for _ in 0..steps {
            *at = next[at];
        }
        while max(at) > 1 || min(at) < 1 {
            *at = (at * at + 1 / at) / (at + 1);
        }
    }
    for (device, n) in devices().into_iter().flat_map(|device| SIZES.map(|n| (device.clone(), n))) {
        let (next, mut at) = (Vector::from_slice(&device, &[0, 1, 3, 4])?, Vector::full(&device, [n], 1)?);
        at.set(n - 2, 2)?;
        walk_then_halve(&next, &mut at, 2)?;
        assert_eq!(at.to_vec()?, vec![1; n]);
        at.set(n - 2, 2)?;
        let error = fault(&device, walk_then_halve(&next, &mut at, 3));
        assert!(matches!(error, Error::OutOfBounds { .. }), "{error}");
    }
    Ok(())
}

#[fuse]
mod stencils {
    use gpu_fuse::{Matrix, Vector};

    fn around(u: &Matrix<f64>) -> Matrix<f64> {
        u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]
    }

    pub fn jacobi(u: &mut Matrix<f64>, steps: u32) {
        for _ in 0..steps {
            u[[1..-1, 1..-1]] = 0.25 * around(u);
        }
    }

    pub fn insulated(u: &mut Matrix<f64>, steps: u32) {
        for _ in 0..steps {
            u[[1..-1, 1..-1]] = 0.25 * around(u);
            u[[0, ..]] = u[[1, ..]];
        }
    }

    pub fn waves(start: &Vector<f64>, steps: u32) -> Vector<f64> {
        let (mut old, mut u) = (start, start);
        for _ in 0..steps {
            (old, u) = (u, 1.5 * u - old + 0.25 * (u.roll_axis(0, 1) + u.roll_axis(0, -1)));
        }
        u
    }
}

#[test]
fn stencils_overwrite_their_own_input() -> Result<()> {
    for (device, [rows, columns]) in
        devices().into_iter().flat_map(|it| [[2, 5], [7, 9], [131, 97]].map(|s| (it.clone(), s)))
    {
        let start = wave(rows * columns, 0.0);
        for (steps, insulate) in [(0, false), (3, false), (4, false), (3, true)] {
            let mut u = start.clone();
            for _ in 0..steps {
                let old = u.clone();
                for k in (columns..(rows - 1) * columns).filter(|k| (1..columns - 1).contains(&(k % columns))) {
                    u[k] = 0.25 * (old[k - columns] + old[k + columns] + old[k - 1] + old[k + 1]);
                }
                u.copy_within(if insulate { columns..2 * columns } else { 0..0 }, 0);
            }
            let mut array = Matrix::from_shape(&device, [rows, columns], &start)?;
            if insulate {
                stencils::insulated(&mut array, steps)?
            } else {
                stencils::jacobi(&mut array, steps)?
            }
            assert_eq!(array.to_vec()?, u);
        }
        let (n, mut old, mut u) = (start.len(), start.clone(), start.clone());
        for _ in 0..5 {
            let new = (0..n).map(|k| 1.5 * u[k] - old[k] + 0.25 * (u[(k + n - 1) % n] + u[(k + 1) % n])).collect();
            old = std::mem::replace(&mut u, new);
        }
        assert_eq!(stencils::waves(&Vector::from_slice(&device, &start)?, 5)?.to_vec()?, u);
    }
    Ok(())
}

#[fuse]
fn mandelbrot(re: &Vector<f64>, im: &Vector<f64>, steps: u32) -> Vector<u32> {
    let (mut x, mut y, mut count) = (zeros_like(re), zeros_like(im), zeros(re.shape()));
    for _ in 0..steps {
        let inside = x * x + y * y <= 4.0;
        (x, y) = if inside { (x * x - y * y + re, 2.0 * x * y + im) } else { (x, y) };
        count += inside as u32;
    }
    count
}

#[fuse]
fn paths(price: &mut Vector<f64>, noise: &Matrix<f64>) -> f64 {
    let mut time = 0.0;
    for t in 0..noise.shape()[0] {
        if t != 2 {
            *price *= exp(0.1 * noise[[t, ..]] + time);
        }
        time += 0.01;
    }
    time
}

#[test]
fn elements_that_never_meet_loop_by_themselves() -> Result<()> {
    for (device, n) in devices().into_iter().flat_map(|device| SIZES.map(|n| (device.clone(), n))) {
        let (re, im) = (wave(n, 0.0), wave(n, 2.0));
        let escape = |(re, im): (&f64, &f64)| {
            let orbit = std::iter::successors(Some((0.0, 0.0)), |(x, y)| Some((x * x - y * y + re, 2.0 * x * y + im)));
            orbit.take(12).take_while(|(x, y): &(f64, f64)| x * x + y * y <= 4.0).count() as u32
        };
        let counts = mandelbrot(&Vector::from_slice(&device, &re)?, &Vector::from_slice(&device, &im)?, 12)?;
        assert_eq!(counts.to_vec()?, re.iter().zip(&im).map(escape).collect::<Vec<_>>());

        let (noise, mut price) = (wave(5 * n, 0.5), Vector::from_slice(&device, &re)?);
        let growth =
            |k: usize| [0, 1, 3, 4].map(|t| 0.1 * noise[t * n + k] + 0.01 * t as f64).iter().sum::<f64>().exp();
        assert_close(&[paths(&mut price, &Matrix::from_shape(&device, [5, n], &noise)?)?], &[0.05], 1e-12);
        assert_close(&price.to_vec()?, &(0..n).map(|k| re[k] * growth(k)).collect::<Vec<_>>(), 1e-12);
    }
    Ok(())
}

#[fuse]
fn recurrences(x: &mut Vector<f64>, m: &mut Matrix<f64>) {
    for i in 1..x.len() {
        x[i] += 0.5 * x[i - 1];
    }
    for i in 1..m.shape()[0] {
        m[[i, 1..]] += m[[i - 1, ..-1]];
    }
}

#[test]
fn elements_and_rows_are_written_at_a_device_index() -> Result<()> {
    for (device, columns) in devices().into_iter().flat_map(|device| SIZES.map(|n| (device.clone(), n))) {
        let (mut x, mut m) = (wave(9, 0.0), wave(4 * columns, 1.0));
        let (mut vector, mut matrix) =
            (Vector::from_slice(&device, &x)?, Matrix::from_shape(&device, [4, columns], &m)?);
        (1..x.len()).for_each(|i| x[i] += 0.5 * x[i - 1]);
        (columns..m.len()).filter(|k| k % columns > 0).for_each(|k| m[k] += m[k - columns - 1]);
        recurrences(&mut vector, &mut matrix)?;
        assert_eq!((vector.to_vec()?, matrix.to_vec()?), (x, m));
    }
    Ok(())
}

#[fuse]
fn sparse_product(values: &Vector<f64>, columns: &Vector<u32>, offsets: &Vector<i64>, x: &Vector<f64>) -> Vector<f64> {
    segment_sum(values * x[columns], offsets)
}

#[test]
fn segments_of_any_length_are_summed() -> Result<()> {
    let skewed = |row: usize| if row % 1000 == 7 { 30_000 } else { row % 4 };
    let layouts: [Vec<usize>; 6] =
        [vec![], vec![0; 70], vec![3, 0, 1], vec![50_000], (0..400).collect(), (0..2500).map(skewed).collect()];
    for (device, lengths) in devices().into_iter().flat_map(|device| layouts.clone().map(|it| (device.clone(), it))) {
        // The first and the last values belong to no segment.
        let ends = lengths.iter().scan(2, |end, length| Some(std::mem::replace(end, *end + length) + length));
        let offsets: Vec<_> = [2].into_iter().chain(ends).collect();
        let count = offsets[lengths.len()] + 3;
        let (values, x, columns) =
            (wave(count, 0.0), wave(11, 1.0), (0..count as u32).map(|k| k % 11).collect::<Vec<_>>());
        let sums = offsets.windows(2).map(|range| (range[0]..range[1]).map(|k| values[k] * x[k % 11]).sum());
        let [values, x] = [&values, &x].map(|data| Vector::from_slice(&device, data).unwrap());
        let mut columns = Vector::from_slice(&device, &columns)?;
        let mut bounds = Vector::from_slice(&device, &offsets.iter().map(|&offset| offset as i64).collect::<Vec<_>>())?;
        assert_close(&sparse_product(&values, &columns, &bounds, &x)?.to_vec()?, &sums.collect::<Vec<_>>(), 1e-11);

        for bad in [-1, 0, count as i64 + 1, i64::MAX].into_iter().filter(|_| !lengths.is_empty()) {
            let at = lengths.len().div_ceil(2);
            bounds.set(at, bad)?;
            let error = fault(&device, sparse_product(&values, &columns, &bounds, &x));
            assert!(matches!(error, Error::OutOfBounds { .. }) && error.to_string().contains("offsets"), "{error}");
            bounds.set(at, offsets[at] as i64)?;
        }
        columns.set(count / 2, 11)?;
        assert!(matches!(fault(&device, sparse_product(&values, &columns, &bounds, &x)), Error::OutOfBounds { .. }));
        assert!(matches!(sparse_product(&values, &columns, &bounds.slice(..0)?, &x), Err(Error::ShapeMismatch { .. })));
    }
    Ok(())
}

#[fuse]
fn running(x: &mut Vector<f64>) -> (Vector<u32>, Vector<f32>) {
    let (counts, tenths) = (cumsum((x > 0.0) as u32), cumsum(full(x.shape(), 0.1f32)));
    *x = cumsum(x) / sum(abs(x));
    (counts, tenths)
}

#[test]
fn running_sums_are_accurate() -> Result<()> {
    for (device, n) in devices().into_iter().flat_map(|device| [0, 1, 129, 8000, 300_001].map(|n| (device.clone(), n)))
    {
        let x = wave(n, 0.2);
        let prefix = |of: &dyn Fn(f64) -> f64| {
            x.iter().scan(0.0, |sum, &x| Some(std::mem::replace(sum, *sum + of(x)) + of(x))).collect::<Vec<_>>()
        };
        let (mut array, total) = (Vector::from_slice(&device, &x)?, x.iter().map(|x| x.abs()).sum::<f64>());
        let (counts, tenths) = running(&mut array)?;
        assert_close(&array.to_vec()?, &prefix(&|x| x / total), 1e-12);
        assert_eq!(counts.to_vec()?.into_iter().map(f64::from).collect::<Vec<_>>(), prefix(&|x| f64::from(x > 0.0)));
        assert_close(&tenths.to_vec()?.into_iter().map(f64::from).collect::<Vec<_>>(), &prefix(&|_| 0.1), 5e-7);
    }
    Ok(())
}

/// Solvers as their textbooks write them.
#[fuse]
mod textbook {
    use gpu_fuse::{Matrix, Vector};

    pub fn bicgstab(a: &Matrix<f64>, b: &Vector<f64>, x: &mut Vector<f64>, tolerance: f64) -> i32 {
        let mut r = b - dot(a, x);
        let shadow = r;
        let (mut rho, mut alpha, mut omega) = (1.0, 1.0, 1.0);
        let (mut v, mut p) = (zeros_like(b), zeros_like(b));
        let mut iterations = 0;
        while norm(r) > tolerance * norm(b) && iterations < 100 {
            let rho_next = dot(shadow, r);
            let beta = (rho_next / rho) * (alpha / omega);
            rho = rho_next;
            p = r + beta * (p - omega * v);
            v = dot(a, p);
            alpha = rho / dot(shadow, v);
            let s = r - alpha * v;
            iterations += 1;
            if norm(s) < tolerance {
                *x += alpha * p;
                break;
            }
            let t = dot(a, s);
            omega = dot(t, s) / dot(t, t);
            *x += alpha * p + omega * s;
            r = s - omega * t;
        }
        iterations
    }

    pub fn sinkhorn(cost: &Matrix<f64>, a: &Vector<f64>, b: &Vector<f64>, epsilon: f64) -> Matrix<f64> {
        let k = exp(-cost / epsilon);
        let mut u = full(a.shape(), 1.0);
        let mut v = full(b.shape(), 1.0);
        for _ in 0..200 {
            u = a / dot(k, v);
            v = b / dot(k.t(), u);
            if max(abs(u * dot(k, v) - a)) < 1e-11 {
                break;
            }
        }
        u.insert_axis(1) * k * v
    }

    pub fn power_iteration(a: &Matrix<f64>, x: &mut Vector<f64>) -> f64 {
        let mut eigenvalue = 0.0;
        loop {
            let y = dot(a, x);
            let previous = eigenvalue;
            eigenvalue = dot(x, y);
            *x = y / norm(y);
            if abs(eigenvalue - previous) < 1e-13 * eigenvalue {
                break;
            }
        }
        eigenvalue
    }
}

#[test]
fn textbook_solvers_work_unchanged() -> Result<()> {
    for (device, n) in devices().into_iter().flat_map(|device| [12, 130].map(|n| (device.clone(), n))) {
        let noise = |k: usize| 0.5 + 0.5 * ((k * k % 1009) as f64).sin();
        let entries: Vec<_> =
            (0..n * n).map(|k| noise(k) + if k % (n + 1) == 0 { n as f64 / 4.0 } else { 0.0 }).collect();
        let times = |x: &[f64]| entries.chunks(n).map(|row| dot(row, x)).collect::<Vec<_>>();
        let (a, solution) = (Matrix::from_shape(&device, [n, n], &entries)?, wave(n, 0.0));

        let mut x = Vector::zeros(&device, [n])?;
        let iterations = textbook::bicgstab(&a, &Vector::from_slice(&device, &times(&solution))?, &mut x, 1e-11)?;
        assert!((2..30).contains(&iterations), "{iterations}");
        assert_close(&x.to_vec()?, &solution, 1e-9);

        x.fill(1.0)?;
        let (eigenvalue, vector) = (textbook::power_iteration(&a, &mut x)?, x.to_vec()?);
        assert_close(&times(&vector), &vector.iter().map(|x| x * eigenvalue).collect::<Vec<_>>(), 1e-9);
        assert_close(&[dot(&vector, &vector)], &[1.0], 1e-12);

        let cost = Matrix::from_shape(&device, [n, n + 1], &(0..n * (n + 1)).map(noise).collect::<Vec<_>>())?;
        let [rows, columns] = [n, n + 1].map(|len| vec![1.0 / len as f64; len]);
        let plan = textbook::sinkhorn(
            &cost,
            &Vector::from_slice(&device, &rows)?,
            &Vector::from_slice(&device, &columns)?,
            0.5,
        )?
        .to_vec()?;
        assert_close(&plan.chunks(n + 1).map(|row| row.iter().sum()).collect::<Vec<_>>(), &rows, 1e-10);
        assert_close(&(0..=n).map(|j| plan[j..].iter().step_by(n + 1).sum()).collect::<Vec<_>>(), &columns, 1e-10);
        let ratio = |k: usize| (plan[k] / plan[k + 1]).ln() + (noise(k) - noise(k + 1)) / 0.5;
        assert_close(&[ratio(0)], &[ratio(n + 1)], 1e-10);
    }
    Ok(())
}
