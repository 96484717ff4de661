//! Scans along an axis, and those that are no sums.

use crate::support::{Host, LAYOUTS, Laid, MANY, devices, each, noise, upload, vector};
use gpu_fuse::{Array, Matrix, Vector, fuse};
use ndarray::{Array1, Axis, Dim, Dimension};

fn running<const R: usize>(x: &Host<R>, axis: usize, combine: fn(f64, f64) -> f64) -> Host<R>
where
    Dim<[usize; R]>: Dimension,
{
    let mut all = x.clone();
    all.accumulate_axis_inplace(Axis(axis), |&before, x| *x = combine(before, *x));
    all
}

#[fuse]
fn of_vectors(x: &Vector<f32>, k: &Vector<i64>) -> (Vector<f32>, Vector<f32>, Vector<f32>, Vector<i64>, Vector<i64>) {
    (cummin(x), x.cummax(), cumprod(signum(x)), cummax(k), cumprod(k % 2 * 2 - 1) % 3)
}

#[test]
fn products_and_extremes_run() {
    for len in each([0, 1, 33, 257, MANY, 150_001]) {
        let x = noise(len, 1) + noise(len, 2) * Array1::linspace(0.0, 50.0, len).round();
        let k = x.abs().round();
        let signs = running(&k.mapv(|k| k % 2.0 * 2.0 - 1.0), 0, |a, b| a * b);
        for device in devices() {
            expect!(of_vectors(&upload(&device, &x), &upload(&device, &k)).unwrap() => running(&x, 0, f64::min),
                running(&x, 0, f64::max), running(&x.signum(), 0, |a, b| a * b), running(&k, 0, f64::max), signs);
        }
    }
}

#[test]
fn a_nan_stays() {
    for device in devices() {
        let (least, largest, ..) = of_vectors(&vector(&device, &[1.0, f32::NAN, 2.0]), &vector(&device, &[0])).unwrap();
        expect!((least, largest) => [1.0, f64::NAN, f64::NAN][..], [1.0, f64::NAN, f64::NAN][..]);
    }
}

#[fuse]
fn along_axes(
    x: &Array<f32, 3>,
) -> (Array<f32, 3>, Array<f32, 3>, Array<f32, 3>, Array<f32, 3>, Array<f32, 3>, Vector<f32>) {
    (x.cumsum_axis(0), x.cumsum_axis(1), x.cumsum_axis(-1), x.cummax_axis(1), signum(x).cumprod_axis(2), cumsum(x))
}

#[test]
fn each_lane_runs_by_itself() {
    for shape in each([[2, 0, 3], [1, 1, 1], [3, 5, 2], [2, 70, 66], [1, MANY, 2], [2, 1, MANY], [300, 3, 5]]) {
        let (x, add) = (noise(shape, 3), |a, b| a + b);
        for device in devices() {
            for layout in each(LAYOUTS) {
                expect!(along_axes(&Laid::new(&device, &x, layout).view()).unwrap() =>
                    running(&x, 0, add), running(&x, 1, add), running(&x, 2, add), running(&x, 1, f64::max),
                    running(&x.signum(), 2, |a, b| a * b), running(&x.flatten().to_owned(), 0, add));
            }
        }
    }
}

#[fuse]
fn summed_area(m: &mut Matrix<f32>) {
    *m = m.cumsum_axis(0).cumsum_axis(1);
}

#[fuse]
fn down_and_across(m: &Matrix<f32>) -> (Matrix<f32>, Matrix<f32>) {
    (m.t().cumsum_axis(0).t(), m.cumsum_axis(1))
}

#[test]
fn an_array_may_be_replaced_by_its_scan() {
    let m = noise([130, 70], 4).round();
    for device in devices() {
        let mut got = upload(&device, &m);
        summed_area(&mut got).unwrap();
        expect!(got => running(&running(&m, 0, |a, b| a + b), 1, |a, b| a + b));
    }
}

#[test]
fn sums_of_weights_never_fall_along_any_axis() {
    for shape in each([[3, 20_000], [100, 700]]) {
        let weights = noise(shape, 5).mapv(|x| if x < 0.0 { 0.0 } else { (x * 9.0 - 30.0).exp() });
        for device in devices() {
            let (down, across) = down_and_across(&upload(&device, &weights)).unwrap();
            for sums in [down, across] {
                expect!(sums => running(&weights, 1, |a, b| a + b); 2e-6);
                let (sums, weights) = (sums.to_vec().unwrap(), weights.as_slice().unwrap());
                for k in (0..sums.len()).filter(|k| k % shape[1] > 0) {
                    assert!(if weights[k] == 0.0 { sums[k] == sums[k - 1] } else { sums[k] >= sums[k - 1] }, "{k}");
                }
            }
        }
    }
}
