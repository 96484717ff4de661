//! Code that the planner rearranges, which must still mean what is written. `tests/costs.rs` has what it then costs.

use crate::support::{Host, LAYOUTS, Laid, MANY, devices, each, noise, settled, upload, vector};
use gpu_fuse::{Array, Device, Matrix, Vector, explain, fuse};
use ndarray::{Axis, s};

#[test]
fn an_old_value_survives_a_store_in_place() {
    #[fuse]
    fn sweep(m: &mut Matrix<f64>) -> Vector<f64> {
        let first = m[0];
        for i in 1..m.shape()[0] {
            let own = m[i];
            m[[i, 1..]] = own[..-1] + m[[i - 1, 1..]];
            m[[i, 0]] = own[-1];
            m[0] = own;
        }
        first
    }
    for device in devices() {
        for shape @ [rows, columns] in each([[6, 5], [3, MANY]]) {
            let mut want = noise(shape, 1);
            let (first, mut m) = (want.row(0).to_owned(), upload(&device, &want));
            for i in 1..rows {
                let (own, above) = (want.row(i).to_owned(), want.row(i - 1).to_owned());
                want.slice_mut(s![i, 1..]).assign(&(&own.slice(s![..-1]) + &above.slice(s![1..])));
                want[[i, 0]] = own[columns - 1];
                want.row_mut(0).assign(&own);
            }
            expect!((sweep(&mut m).unwrap(), m) => first, want);
        }
    }
}

#[test]
fn a_change_that_is_tried_is_kept_only_if_chosen() {
    #[fuse]
    fn tried(out: &mut Matrix<f32>, change: &Matrix<f32>) {
        for i in 0..out.shape()[0] {
            let mut next = out;
            next[i] += change[i];
            *out = if change[[i, 0]] > 0.0 { next } else { out };
        }
    }
    for device in devices() {
        let (start, change) = (noise([9, 70], 2), noise([9, 70], 3));
        let mut out = upload(&device, &start);
        tried(&mut out, &upload(&device, &change)).unwrap();
        expect!(out => &start + &change * change.slice(s![.., ..1]).mapv(|x| f64::from(x > 0.0)));
    }
}

#[test]
fn an_invariant_under_an_if_faults_only_if_it_would_have_run() {
    #[fuse]
    fn scale(x: &Vector<f32>, ids: &Vector<u32>, least: f32) -> Vector<f32> {
        let mut y = x;
        for i in 0..x.len() {
            if x[i] > least {
                y[i] = x[i] / max(x[ids]);
            }
        }
        y
    }
    for device in devices() {
        let (x, good, bad) = (vector(&device, &[1.0, 8.0, 4.0]), vector(&device, &[0, 2]), vector(&device, &[0, 3]));
        expect!(scale(&x, &good, 2.0).unwrap() => [1.0, 2.0, 1.0][..]);
        expect!(scale(&x, &bad, 9.0).unwrap() => [1.0, 8.0, 4.0][..]);
        expect_error!(settled(&device, scale(&x, &bad, 2.0)) => OutOfBounds);
    }
}

#[test]
fn constant_powers_have_the_special_values_of_powf() {
    #[fuse]
    fn powers(x: &Vector<f32>) -> Matrix<f32> {
        let mut out = zeros([10, x.len()]);
        (out[0], out[1], out[2], out[3], out[4]) = (x.powf(2.0), x.powf(3.0), x.powf(0.5), x.powf(-0.5), x.powf(-1.5));
        (out[5], out[6], out[7], out[8], out[9]) = (x.powf(-1.0), x.powf(-3.0), x.powf(0.0), x.powf(13.0), x.powf(2.5));
        out
    }
    let exponents = [2.0, 3.0, 0.5, -0.5, -1.5, -1.0, -3.0, 0.0, 13.0, 2.5];
    let magnitudes = [0.0, 1.0, 0.3, 7.1, 1e-12, 3e12, 1e-30, 1e-44, f32::MAX, f32::INFINITY, f32::NAN];
    let xs = Vec::from_iter(magnitudes.into_iter().flat_map(|x| [x, -x]));
    for device in devices() {
        let got = powers(&vector(&device, &xs)).unwrap().to_vec().unwrap();
        for ((exponent, x), got) in exponents.iter().flat_map(|&e| xs.iter().map(move |&x| (e, x))).zip(got) {
            let want = f64::from(x).powf(exponent) as f32;
            let slack = if want.is_normal() || want.is_subnormal() { 4 } else { 0 };
            assert!(
                got.to_bits().abs_diff(want.to_bits()) <= slack || got.is_nan() && want.is_nan(),
                "{x}^{exponent} is {got}, not {want}"
            );
        }
    }
}

#[fuse]
mod rows {
    use gpu_fuse::{Array, Matrix};

    pub fn eigenvectors(m: &Array<f64, 3>, v: &mut Matrix<f64>, steps: usize) {
        for _ in 0..steps {
            let w = (m * v.insert_axis(1)).sum_axis(2);
            *v = w / w.norm_keepdim(1);
        }
    }

    pub fn declared_eigenvectors(m: &Array<f64, 3>, v: &mut Matrix<f64>, steps: usize) {
        let [_, 3, 3] = m.shape();
        eigenvectors(m, v, steps);
    }

    pub fn diffuse(u: &mut Matrix<f64>, steps: usize) {
        for _ in 0..steps {
            u[[.., 1..-1]] = 0.5 * (u[[.., ..-2]] + u[[.., 2..]]);
            u[[.., 0]] = u.mean_axis(1);
        }
    }
}

#[test]
fn a_loop_runs_within_each_row() {
    for device in devices() {
        // The last has rows too long for one thread, so it takes the other kernel.
        for [count, n] in each([[700, 3], [9, 20], [3, 50]]) {
            let (m, mut want) = (noise([count, n, n], 4).abs(), noise([count, n], 5).abs());
            let (on_device, start): (Array<f64, 3>, _) = (upload(&device, &m), want.clone());
            for _ in 0..4 {
                let w = (&m * &want.insert_axis(Axis(1))).sum_axis(Axis(2));
                want = &w / w.pow2().sum_axis(Axis(1)).sqrt().insert_axis(Axis(1));
            }
            for iterate in
                [rows::eigenvectors, rows::declared_eigenvectors].into_iter().take(if n == 3 { 2 } else { 1 })
            {
                let mut v = upload(&device, &start);
                iterate(&on_device, &mut v, 4).unwrap();
                expect!(v => want; 1e-13);
            }
        }
        // A thread, a warp, a block and several blocks have a row.
        for (shape, layout) in each([[300, 4], [40, 100], [9, 3001], [1, 70_003], [50, 33]].into_iter().zip(LAYOUTS)) {
            let mut want = noise(shape, 6);
            let mut u = Laid::new(&device, &want, layout);
            for _ in 0..3 {
                let inner = 0.5 * (&want.slice(s![.., ..-2]) + &want.slice(s![.., 2..]));
                want.slice_mut(s![.., 1..-1]).assign(&inner);
                let means = want.mean_axis(Axis(1)).unwrap();
                want.column_mut(0).assign(&means);
            }
            rows::diffuse(&mut u.view_mut(), 3).unwrap();
            expect!(u.view().to_array().unwrap() => want; 1e-13);
        }
    }
}

#[test]
fn one_thread_hands_its_scalars_to_all() {
    #[fuse]
    fn recur(x: &Vector<f64>, y: &mut Vector<f64>) -> (usize, f64) {
        let (mut state, mut rises) = (0.0, 0);
        for _ in 0..2 {
            for i in 1..x.len() {
                y[i] += 0.5 * y[i - 1];
                state = 0.5 * state + x[i] * y[i];
            }
            *y -= state;
        }
        let total = sum(y);
        for i in 0..x.len() {
            rises += if y[i] > total / 9000.0 { 1 } else { 0 };
        }
        (rises, state)
    }
    for device in devices() {
        let (x, mut want, mut state) = (noise([40], 7), noise([MANY], 8), 0.0);
        let mut y = upload(&device, &want);
        for _ in 0..2 {
            for i in 1..x.len() {
                want[i] += 0.5 * want[i - 1];
                state = 0.5 * state + x[i] * want[i];
            }
            want -= state;
        }
        let rises = want.iter().take(x.len()).filter(|&&y| y > want.sum() / 9000.0).count();
        let (got_rises, got_state) = recur(&upload(&device, &x), &mut y).unwrap();
        expect!((got_rises, got_state, y) => rises as f64, state, want; 1e-13);
    }
}

#[test]
fn a_check_without_a_barrier_still_reports_and_ends_its_loop() {
    #[fuse]
    fn chase(next: &Vector<u32>, at: &mut Vector<u32>, steps: u64) {
        for _ in 0..steps {
            *at = next[at];
        }
    }
    for device in devices() {
        let start = Vec::from_iter((0..MANY as u32).map(|k| k % 3));
        let (ring, mut at) = (vector(&device, &[1, 2, 0]), vector(&device, &start));
        settled(&device, chase(&ring, &mut at, 4)).unwrap();
        expect!(at => Vec::from_iter(start.iter().map(|k| (k + 1) % 3))[..]);
        let broken = vector(&device, &[1, 2, 3]);
        expect_error!(settled(&device, chase(&broken, &mut at, 2)) => OutOfBounds, "chase");
        expect_error!(settled(&device, chase(&broken, &mut vector(&device, &[0; 70]), u64::MAX)) => OutOfBounds);
    }
}

#[fuse]
fn attention(q: &Matrix<f32>, k: &Matrix<f32>, v: &Matrix<f32>) -> Matrix<f32> {
    let scores = (q.insert_axis(1) * k).sum_axis(2);
    let weights = exp(scores - scores.max_keepdim(1));
    ((weights / weights.sum_keepdim(1)).insert_axis(2) * v).sum_axis(1)
}

#[test]
fn scores_are_kept_a_strip_at_a_time() {
    for device in devices() {
        // One strip; several, of which the last overlaps; and so few columns that nothing is stored.
        for [n, keys, columns] in each([[20, 30, 6], [601, 500, 5], [20, 30, 2]]) {
            let (q, k, v) = (noise([n, 2], 9) / 4.0, noise([keys, 2], 10) / 4.0, noise([keys, columns], 11));
            let weights = q.dot(&k.t()).exp();
            let want: Host<2> = (&weights / weights.sum_axis(Axis(1)).insert_axis(Axis(1))).dot(&v);
            expect!(attention(&upload(&device, &q), &upload(&device, &k), &upload(&device, &v)).unwrap() => want; 1e-5);
        }
    }
}

#[test]
fn explain_names_what_is_stored_and_what_is_recomputed() {
    #[fuse]
    fn layer(w: &Matrix<f32>, x: &Vector<f32>) -> Vector<f32> {
        let active = tanh(x);
        let doubled = 2.0 * x;
        dot(w * doubled, active)
    }
    let cpu = Device::cpu();
    let (w, x) = (upload(&cpu, &noise([6, 6], 1)), upload(&cpu, &noise([6], 2)));
    let report = explain(|| layer(&w, &x).unwrap()).1.to_string();
    assert!(report.contains("stored: `active`\n"), "{report}");
    assert!(report.contains("recomputed: `doubled`, wherever it is broadcast\n"), "{report}");
    let report = explain(|| attention(&w, &w, &w).unwrap()).1.to_string();
    assert!(report.contains("`scores` (a strip of rows at a time)"), "{report}");
    assert!(report.contains("recomputed: `weights`, in 2 places"), "{report}");
}

#[test]
fn a_long_body_has_short_code() {
    macro_rules! long {
        ($y:ident: $($step:tt)*) => {
            #[fuse]
            fn long(x: &Matrix<f64>) -> Matrix<f64> {
                let mut $y = x;
                $($step)* $($step)* $($step)* $($step)* $($step)* $($step)* $($step)* $($step)*
                $y
            }
        };
    }
    long!(y: y[1..] -= 0.5 * y[..-1]; y = y / max(abs(y)); y = tanh(y - y.mean_keepdim(1)););
    for device in devices() {
        let mut want = noise([3, 3001], 12);
        let x = upload(&device, &want);
        for _ in 0..8 {
            let above = 0.5 * &want.slice(s![..-1, ..]);
            want.slice_mut(s![1.., ..]).zip_mut_with(&above, |own, above| *own -= above);
            want /= want.fold(0.0, |most, x| x.abs().max(most));
            want = (&want - want.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1))).mapv(f64::tanh);
        }
        let (got, report) = explain(|| long(&x).unwrap());
        expect!(got => want; 1e-12);
        let count = |text: &str| report.kernels()[0].cuda_source().matches(text).count();
        assert!(count("grid.resume(sweep") > 2 * count("CALLED auto sweep"), "repeated sweeps share their code");
    }
}
