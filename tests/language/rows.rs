//! Passes over rows, at the widths and alignments that a GPU shares out differently: in registers or in batches, with
//! a peeled edge or without, in one block or several.

use crate::support::{Host, LAYOUTS, Laid, devices, each, noise, settled, upload, vector};
use gpu_fuse::{Float, Matrix, Vector, bf16, fuse};
use ndarray::{Axis, s};

/// Narrow; short, aligned and not; long, aligned and not; and few enough to split.
const SHAPES: [[usize; 2]; 7] = [[70, 7], [37, 256], [21, 301], [5, 4099], [3, 20_000], [3, 17_001], [1, 70_003]];

fn per_row(x: &Host<2>, f: impl Fn(ndarray::ArrayView1<f64>) -> f64) -> Host<2> {
    x.map_axis(Axis(1), f).insert_axis(Axis(1))
}

fn softmax_of(x: &Host<2>) -> Host<2> {
    let e = (x - per_row(x, |row| row.fold(f64::NEG_INFINITY, |a, &b| a.max(b)))).exp();
    &e / per_row(&e, |row| row.sum())
}

/// Scaled by the width, so that an absolute tolerance is not too loose.
#[fuse]
fn softmax<T: Float>(x: &Matrix<T>) -> (Matrix<T>, Vector<T>) {
    let e = exp(x - x.max_keepdim(1));
    (e / e.sum_keepdim(1) * x.shape()[1] as T, x.max_axis(1))
}

#[test]
fn a_softmax_keeps_or_recomputes_its_exponentials() {
    for device in devices() {
        for shape in each(SHAPES) {
            // These are exact in `bf16`.
            let x = (noise(shape, 1) * 16.0).round() / 16.0;
            let (y, most) = (softmax_of(&x) * shape[1] as f64, x.fold_axis(Axis(1), -9.0, |a, &b| b.max(*a)));
            expect!(softmax(&upload::<f32, 2>(&device, &x)).unwrap() => y, most; 1e-6);
            expect!(softmax(&upload::<bf16, 2>(&device, &x)).unwrap() => y, most; 4e-3);
        }
    }
}

#[test]
fn a_softmax_has_the_special_values_of_its_formula() {
    for device in devices() {
        for width in each([301, 17_001]) {
            let mut x = noise([6, width], 2);
            // A causal mask, a row that is all masked, an infinity, a NaN, and values far below the rest or below zero.
            x.slice_mut(s![0, 9..]).fill(f64::NEG_INFINITY);
            x.row_mut(1).fill(f64::NEG_INFINITY);
            (x[[2, width / 2]], x[[3, width - 1]], x[[4, 0]]) = (f64::INFINITY, f64::NAN, 150.0);
            x.row_mut(5).map_inplace(|x| *x -= 1000.0);
            let y = softmax(&upload::<f32, 2>(&device, &x)).unwrap().0;
            expect!(y => softmax_of(&x) * width as f64; 1e-6);
        }
    }
}

/// A long row takes its sum of exponentials along with its maximum. That must not drop the rest of the sum's pass.
#[test]
fn totals_of_shifted_rows_are_taken_beside_their_exponentials() {
    #[fuse]
    fn along(x: &Matrix<f64>) -> (Vector<f64>, f64) {
        let z = x - x.max_keepdim(1);
        (exp(z).sum_axis(1), sum(z))
    }
    #[fuse]
    fn across(x: &Matrix<f64>) -> (Vector<f64>, f64) {
        let z = x - x.max_keepdim(0);
        (exp(z).sum_axis(0), min(z))
    }
    #[fuse]
    fn soft_label_loss(x: &Matrix<f64>, labels: &Matrix<f64>) -> f64 {
        let z = x - x.max_keepdim(1);
        sum(ln(exp(z).sum_axis(1))) - sum(labels * z)
    }
    for device in devices() {
        for shape in each([[21, 301], [40, 300], [3, 16_388]]) {
            let (x, labels) = (noise(shape, 15), noise(shape, 16).abs());
            let z = &x - per_row(&x, |row| row.fold(-9.0, |a, &b| b.max(a)));
            let (sums, least) = (z.exp().sum_axis(Axis(1)), z.fold(0.0, |a, &b| b.min(a)));
            expect!(along(&upload(&device, &x)).unwrap() => sums, z.sum(); 1e-12);
            expect!(across(&upload(&device, &x.t().as_standard_layout().to_owned())).unwrap() => sums, least; 1e-12);
            let loss = soft_label_loss(&upload(&device, &x), &upload(&device, &labels));
            expect!(loss.unwrap() => sums.ln().sum() - (labels * z).sum(); 1e-12);
        }
    }
}

#[test]
fn a_fault_in_a_shifted_row_is_reported_beside_its_exponentials() {
    #[fuse]
    fn look_up(x: &Matrix<f32>, table: &Vector<f32>) -> (Vector<f32>, Vector<f32>) {
        let z = x - x.max_keepdim(1);
        (exp(z).sum_axis(1), table + sum(table[(-z * 10.0) as u32]))
    }
    for device in devices() {
        for width in each([301, 20_000]) {
            let (x, table) = (upload(&device, &noise([2, width], 17)), vector(&device, &[1.0, 2.0]));
            expect_error!(settled(&device, look_up(&x, &table)) => OutOfBounds, "`look_up`");
        }
    }
}

#[test]
fn a_norm_reads_its_tables_at_every_alignment() {
    #[fuse]
    fn layer_norm(x: &Matrix<f32>, gain: &Vector<f32>, bias: &Vector<bf16>) -> Matrix<f32> {
        (x - x.mean_keepdim(1)) / x.std_keepdim(1) * gain + bias as f32
    }
    for device in devices() {
        for shape @ [_, width] in each(SHAPES) {
            let (x, gain, bias) = (noise(shape, 3) + 100.0, noise(width + 1, 4), noise(width, 5).round());
            let centred = &x - per_row(&x, |row| row.sum() / width as f64);
            let y = &centred / per_row(&centred, |row| row.std(0.0)) * gain.slice(s![1..]) + &bias;
            let (x, gain) = (upload(&device, &x), upload(&device, &gain));
            expect!(layer_norm(&x, &gain.slice(1..).unwrap(), &upload(&device, &bias)).unwrap() => y; 5e-5);
        }
    }
}

#[test]
fn a_row_is_updated_in_place_in_every_layout() {
    #[fuse]
    fn lower(x: &mut Matrix<f32>) -> (Vector<usize>, Vector<f32>) {
        let (position, total) = (x.argmax_axis(1), x.sum_axis(1));
        *x -= x.max_keepdim(1);
        (position, total)
    }
    for device in devices() {
        for (shape, layout) in each([[21, 302], [3, 17_001]].into_iter().flat_map(|it| LAYOUTS.map(|by| (it, by)))) {
            let x = noise(shape, 6);
            let most = per_row(&x, |row| row.fold(-9.0, |a, &b| b.max(a)));
            let positions = (&x - &most).map_axis(Axis(1), |row| row.iter().position(|&x| x == 0.0).unwrap());
            let mut laid = Laid::new(&device, &x, layout);
            expect!(lower(&mut laid.view_mut()).unwrap() => positions, x.sum_axis(Axis(1)));
            laid.expect(&(&x - &most));
        }
    }
}

#[test]
fn elements_of_different_sizes_share_a_peeled_row() {
    #[fuse]
    fn masked(x: &Matrix<f32>, mask: &Matrix<bool>) -> (Matrix<u8>, Vector<f64>) {
        let kept = if mask { x } else { 0.0 };
        ((x > kept.max_keepdim(1) - 1.0) as u8, (kept as f64).sum_axis(1))
    }
    #[fuse]
    fn bytes(x: &Matrix<u8>) -> Matrix<u8> {
        x - x.min_keepdim(1)
    }
    for device in devices() {
        for shape in each([[19, 301], [3, 17_001]]) {
            let (x, mask) = (noise(shape, 7), noise(shape, 8).mapv(|x| f64::from(x > 0.0)));
            let most = per_row(&(&x * &mask), |row| row.fold(0.0, |a, &b| b.max(a)));
            let (near, sums) = ((&x - most).mapv(|gap| gap > -1.0), (&x * &mask).sum_axis(Axis(1)));
            expect!(masked(&upload(&device, &x), &upload(&device, &mask)).unwrap() => near, sums);
            let x = (x * 20.0 + 100.0).round();
            expect!(bytes(&upload(&device, &x)).unwrap() => &x - per_row(&x, |row| row.fold(255.0, |a, &b| b.min(a))));
        }
    }
}

#[test]
fn gathered_rows_and_elements_are_shared_between_passes() {
    #[fuse]
    fn attend(table: &Matrix<f32>, rows: &Vector<u32>, scores: &Vector<f32>, at: &Matrix<u32>) -> Matrix<f32> {
        let weights = exp(table[rows] + scores[at]);
        weights / weights.sum_keepdim(1) * at.shape()[1] as f32
    }
    for device in devices() {
        for width in each([5, 256, 301, 9001]) {
            let (table, scores, rows) = (noise([4, width], 9) / 2.0, noise(8, 10) / 2.0, [3, 0, 3, 1, 2]);
            let at = (noise([5, width], 11) + 4.0).floor();
            let y = softmax_of(&(table.select(Axis(0), &rows) + at.mapv(|k| scores[k as usize]))) * width as f64;
            let rows = vector(&device, &rows.map(|row| row as u32));
            let got = attend(&upload(&device, &table), &rows, &upload(&device, &scores), &upload(&device, &at));
            expect!(got.unwrap() => y; 1e-6);
        }
    }
}

#[test]
fn both_matrix_vector_products_take_every_element_once() {
    #[fuse]
    fn products(a: &Matrix<f64>, x: &Vector<f64>, y: &Vector<f64>) -> (Vector<f64>, Vector<f64>) {
        (dot(a, x), dot(y, a))
    }
    for device in devices() {
        for shape @ [rows, columns] in each([[27, 301], [128, 77], [301, 64], [3, 17_001], [5003, 9]]) {
            let (a, x, y) = (noise(shape, 12), noise(columns, 13), noise(rows, 14));
            let got = products(&upload(&device, &a), &upload(&device, &x), &upload(&device, &y));
            expect!(got.unwrap() => a.dot(&x), y.dot(&a));
        }
    }
}
