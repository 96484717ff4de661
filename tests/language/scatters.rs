//! Assignment through arrays of indices, `scatter_max`, `scatter_min` and `bincount`.

use crate::support::{LAYOUTS, Laid, MANY, Number, devices, each, noise, settled, upload, vector};
use gpu_fuse::{Array, Device, Float, Matrix, Scalar, Vector, bf16, f16, fuse};
use ndarray::{Array1, Axis, arr2};

/// So many indices below `targets`.
fn indices(count: usize, targets: usize, seed: u64) -> Vec<usize> {
    let mix = |x: u64, _| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    Vec::from_iter((0..count as u64).map(|k| ((0..3).fold(seed << 32 | k, mix) >> 20) as usize % targets))
}

/// Counts of values and of targets: none, one hot target, few, about as many, and far more.
const SIZES: [(usize, usize); 8] =
    [(0, 3), (1, 1), (5, 4), (MANY, 1), (MANY, 7), (MANY, MANY), (300, 20 * MANY), (150_001, 300)];

#[fuse]
fn every_rule<T: Float>(
    x: &Vector<T>,
    at: &Vector<usize>,
    v: &Vector<T>,
) -> (Vector<T>, Vector<T>, Vector<T>, Vector<T>, Vector<T>, Vector<usize>) {
    let (mut set, mut more, mut less) = (x, x, x);
    set[at] = v;
    more[at] += v;
    less[at] -= 2.0 * v;
    (set, more, less, x.scatter_max(at, v), x.scatter_min(at, v), bincount(at, x.len()))
}

fn expect_rules<T: Float + Number>(device: &Device, count: usize, targets: usize, tolerance: f64) {
    let (x, at, v) = (noise(targets, 1).round(), indices(count, targets, 2), noise(count, 3).round());
    let folded = |from: &Array1<f64>, rule: fn(f64, f64) -> f64| {
        let mut all = from.clone();
        at.iter().zip(&v).for_each(|(&k, &value)| all[k] = rule(all[k], value));
        all
    };
    expect!(every_rule::<T>(&upload(device, &x), &vector(device, &at), &upload(device, &v)).unwrap() =>
        folded(&x, |_, v| v), folded(&x, |x, v| x + v), folded(&x, |x, v| x - 2.0 * v), folded(&x, f64::max),
        folded(&x, f64::min), folded(&Array1::zeros(targets), |count, _| count + 1.0); tolerance);
}

#[test]
fn every_rule_takes_every_value() {
    for device in devices() {
        for (count, targets) in each(SIZES) {
            expect_rules::<f32>(&device, count, targets, 0.0);
        }
        for (count, targets) in each([(MANY, 7), (300, MANY)]) {
            expect_rules::<f64>(&device, count, targets, 0.0);
            expect_rules::<f16>(&device, count, targets, 0.0);
            expect_rules::<bf16>(&device, count, targets, 2f64.powi(-8));
        }
    }
}

#[fuse]
fn put(x: &mut Vector<i64>, at: &Matrix<u8>, v: &Matrix<i64>) {
    x[at] = v;
}

#[fuse]
fn halved(x: &mut Vector<f32>, at: &Vector<usize>, v: &Vector<f32>) -> Vector<f32> {
    x[at] += v;
    x / 2.0
}

#[test]
fn the_last_in_row_major_order_wins() {
    for device in devices() {
        for layout in each(LAYOUTS) {
            let at = Laid::new(&device, &arr2(&[[2.0, 0.0], [2.0, 2.0]]), layout);
            let (v, mut x) =
                (Laid::new(&device, &arr2(&[[7.0, 8.0], [9.0, 5.0]]), layout), vector(&device, &[1, 2, 3]));
            put(&mut x, &at.view(), &v.view()).unwrap();
            expect!(x => [8, 2, 5][..]);
        }
        let mut x = vector(&device, &[2.0]);
        expect!(halved(&mut x, &vector(&device, &[0]), &vector(&device, &[4.0])).unwrap() => [3.0][..]);
    }
}

#[fuse]
fn rows(sums: &mut Matrix<f32>, last: &mut Matrix<f32>, at: &Vector<usize>, v: &Matrix<f32>) -> Matrix<f32> {
    let before = sums.t();
    sums[at] += v;
    last[[.., at]] = v.t();
    before.t().scatter_max(at, v)
}

#[test]
fn one_array_of_indices_moves_whole_rows() {
    for (count, targets, width) in each([(0, 2, 3), (9, 4, 0), (9, 4, 1), (700, 5, 3), (700, 1, 130), (20, 399, 70)]) {
        let (x, at, v) = (noise([targets, width], 4), indices(count, targets, 5), noise([count, width], 6));
        let [mut sums, mut last, mut largest] = [0; 3].map(|_| x.clone());
        for (&k, row) in at.iter().zip(v.axis_iter(Axis(0))) {
            sums.row_mut(k).scaled_add(1.0, &row);
            last.row_mut(k).assign(&row);
            largest.row_mut(k).zip_mut_with(&row, |x, &y| *x = x.max(y));
        }
        for device in devices() {
            for layout in each(LAYOUTS) {
                let (mut a, mut b) = (Laid::new(&device, &x, layout), Laid::new(&device, &x.t().to_owned(), layout));
                let (at, v) = (vector(&device, &at), upload(&device, &v));
                expect!(rows(&mut a.view_mut(), &mut b.view_mut(), &at, &v).unwrap() => largest);
                a.expect(&sums);
                b.expect(&last.t().to_owned());
            }
        }
    }
}

#[fuse]
fn deposit(grid: &mut Array<i32, 3>, i: &Vector<usize>, j: &Vector<usize>) {
    grid[[i, j, 0]] += 1;
    grid[[1.., .., ..]][[i / 2, j, ..]] -= i.insert_axis(1) as i32;
    grid[[i.insert_axis(1), j[..2], 1]] *= 2;
}

#[test]
fn several_arrays_of_indices_pick_single_elements() {
    let (start, i, j) = (noise([6, 9, 2], 7).round(), indices(MANY, 6, 8), indices(MANY, 9, 9));
    let mut want = start.clone();
    for (&i, &j) in i.iter().zip(&j) {
        want[[i, j, 0]] += 1.0;
        (0..2).for_each(|k| want[[1 + i / 2, j, k]] -= i as f64);
    }
    // Only `+=` and `-=` count equal indices more than once.
    (0..6).for_each(|i| (0..9).filter(|column| j[..2].contains(column)).for_each(|j| want[[i, j, 1]] *= 2.0));
    for device in devices() {
        for layout in each(LAYOUTS) {
            let mut grid = Laid::new(&device, &start, layout);
            deposit(&mut grid.view_mut(), &vector(&device, &i), &vector(&device, &j)).unwrap();
            grid.expect(&want);
        }
    }
}

#[fuse]
fn permute(x: &mut Vector<f32>, next: &mut Vector<usize>, turns: usize) {
    for _ in 0..turns {
        x[next] = x;
        next[next] = next;
    }
}

#[test]
fn values_and_indices_are_read_before_any_is_written() {
    let (mut x, mut next) = (noise(MANY, 1).to_vec(), Vec::from_iter((0..MANY).map(|k| (k * 7 + 1) % MANY)));
    let (first_x, first_next) = (noise(MANY, 1), next.clone());
    for _ in 0..2 {
        for (k, value) in next.clone().into_iter().zip(x.clone()) {
            (x[k], next[k]) = (value, k);
        }
    }
    for device in devices() {
        let (mut got, mut order) = (upload(&device, &first_x), vector(&device, &first_next));
        permute(&mut got, &mut order, 2).unwrap();
        expect!((got, order) => x[..], next[..]);
    }
}

#[fuse]
fn add_at<T: Float>(x: &mut Vector<T>, at: &Vector<usize>, v: &Vector<T>) {
    x[at] += v;
}

fn added<T: Float + Number>(device: &Device, x: &[f64], at: &[usize], v: &[f64]) -> Vec<f64> {
    let [mut x, v] = [x, v].map(|all| upload::<T, 1>(device, &Array1::from(all.to_vec())));
    add_at(&mut x, &vector(device, at), &v).unwrap();
    x.to_vec().unwrap().into_iter().map(Number::to_f64).collect()
}

#[test]
fn a_hot_target_is_summed_accurately() {
    let count = 200_000;
    for device in devices() {
        for targets in each([1, 3 * count]) {
            let (x, at, v) = (vec![0.0; targets], vec![0; count], vec![0.1; count]);
            let (single, double) = (added::<f32>(&device, &x, &at, &v)[0], added::<f64>(&device, &x, &at, &v)[0]);
            assert!((single / (f64::from(0.1f32) * count as f64) - 1.0).abs() < 4e-7, "{single}");
            assert!((double / (0.1 * count as f64) - 1.0).abs() < 1e-15, "{double}");
        }
    }
}

#[test]
fn special_values_reach_only_their_own_targets() {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let x = [1.0, 1.0, 1.0, -0.0, -0.0, inf, 1e-30, 0.0];
    let (at, v) = ([0, 0, 1, 1, 2, 3, 5, 6, 7], [inf, 1.0, inf, -inf, nan, -0.0, 1.0, 1e-30, 1e30]);
    for device in devices() {
        let want = [inf, nan, nan, -0.0, -0.0, inf, 2e-30, 1e30];
        assert_eq!(format!("{:?}", added::<f64>(&device, &x, &at, &v)), format!("{want:?}"));
        let want = want.map(|x| f64::from(x as f32));
        assert_eq!(format!("{:?}", added::<f32>(&device, &x, &at, &v)), format!("{want:?}"));
        let got = every_rule::<f64>(
            &vector(&device, &[0.0, nan]),
            &vector(&device, &[0, 0, 1]),
            &vector(&device, &[nan, 1.0, 1.0]),
        );
        let (_, _, _, largest, least, _) = got.unwrap();
        expect!((largest, least) => [nan, nan][..], [nan, nan][..]);
    }
}

#[fuse]
fn mark(m: &mut Matrix<f32>, rows: &Vector<i32>, columns: &Vector<i32>, is_wanted: &Scalar<bool>) {
    if is_wanted {
        m[[rows, columns]] += 1.0;
        m[columns] = 5.0;
    }
}

#[fuse]
fn counts(at: &Vector<i32>, n: usize) -> Vector<usize> {
    bincount(at, n)
}

#[test]
fn a_bad_target_is_a_fault_that_touches_nothing_else() {
    for device in devices() {
        let (rows, [no, yes]) = (vector(&device, &[0]), [false, true].map(|is| Scalar::new(&device, is).unwrap()));
        for column in each([3, -1, 2, i32::MAX]) {
            let (mut storage, columns) = (upload(&device, &ndarray::Array2::zeros([6, 3])), vector(&device, &[column]));
            let mut m = storage.slice_axis_mut(0, 2..4).unwrap();
            assert_eq!(settled(&device, mark(&mut m, &rows, &columns, &no)), Ok(()));
            expect_error!(settled(&device, mark(&mut m, &rows, &columns, &yes)) => OutOfBounds, "mark");
            let after = storage.to_vec().unwrap();
            assert_eq!([&after[..6], &after[12..]], [[0.0; 6]; 2]);
            expect_error!(settled(&device, counts(&columns, 2)) => OutOfBounds, "counts");
            expect_error!(settled(&device, counts(&columns, 0)) => OutOfBounds, "counts");
        }
    }
}

/// The loop gives `m` two halves, from which it must be back in its own memory before the scatter.
#[fuse]
fn after_steps(m: &mut Matrix<f16>, columns: &Vector<u32>) {
    for _ in 0..2 {
        *m += m.t();
    }
    m[[.., columns]] -= 1.0;
    m[[0, 1..]] *= 2.0;
}

#[test]
fn a_half_scatter_follows_a_loop_that_reads_neighbours() {
    for device in devices() {
        let mut m = upload(&device, &arr2(&[[1.0, 2.0], [3.0, 4.0]]));
        after_steps(&mut m, &vector(&device, &[1, 1])).unwrap();
        assert_eq!(m.to_vec().unwrap(), [4.0, 16.0, 10.0, 14.0].map(f16::from_f32));
    }
}

#[fuse]
fn add_rows<T: Float>(m: &mut Matrix<T>, x: &mut Vector<T>, at: &Vector<usize>, v: &Matrix<T>) {
    m[at] += v;
    x[at] += v[[.., 0]];
}

#[test]
fn a_few_targets_of_many_get_many_terms_accurately() {
    // Half of the terms go to three targets. Rows of 7 straddle the blocks in which the CPU takes the values.
    let (count, targets, width) = (12_000, 30_000, 7);
    let at = Vec::from_iter(indices(count, targets, 7).into_iter().map(|k| if k % 2 == 0 { k % 3 } else { k }));
    let (v, mut sums) =
        (ndarray::Array2::from_elem([count, width], f64::from(0.1f32)), noise([targets, width], 8).round());
    let before = sums.clone();
    at.iter().for_each(|&k| sums.row_mut(k).scaled_add(1.0, &v.row(0)));
    for device in devices() {
        let (mut m, mut x) = (upload::<f32, 2>(&device, &before), upload(&device, &before.column(0).to_owned()));
        add_rows(&mut m, &mut x, &vector(&device, &at), &upload(&device, &v)).unwrap();
        expect!((m, x) => sums, sums.column(0).to_owned(); 2e-7);
    }
}
