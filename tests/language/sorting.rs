//! `sort`, `argsort`, `top_k` and `searchsorted`.

use crate::support::{Host, LAYOUTS, Laid, MANY, Number, Output, devices, each, noise, settled, upload, vector};
use gpu_fuse::{Array, Device, Element, Matrix, Vector, bf16, f16, fuse};
use ndarray::{Array1, Axis, Dim, Dimension, s};
use std::cmp::Ordering;

const NAN: f64 = f64::NAN;

fn ascending(x: f64, y: f64) -> Ordering {
    x.partial_cmp(&y).unwrap_or(x.is_nan().cmp(&y.is_nan()))
}

/// The values and the places of each lane along `axis`, in the stable order.
fn ordered<const R: usize>(x: &Host<R>, axis: usize, order: fn(f64, f64) -> Ordering) -> [Host<R>; 2]
where
    Dim<[usize; R]>: Dimension,
{
    let [mut values, mut places] = [x.clone(), x.clone()];
    for (mut lane, mut out) in values.lanes_mut(Axis(axis)).into_iter().zip(places.lanes_mut(Axis(axis))) {
        let mut pairs = Vec::from_iter(lane.iter().copied().enumerate());
        pairs.sort_by(|a, b| order(a.1, b.1));
        pairs.into_iter().enumerate().for_each(|(k, (place, value))| (lane[k], out[k]) = (value, place as f64));
    }
    [values, places]
}

#[fuse]
fn sorted<T: Element>(x: &Vector<T>) -> (Vector<T>, Vector<usize>) {
    (sort(x), argsort(x))
}

fn expect_sorted<T: Number>(device: &Device, x: &Host<1>) {
    let x = x.mapv(|x| T::from_f64(x).to_f64());
    let ([values, places], got) = (ordered(&x, 0, ascending), sorted::<T>(&upload(device, &x)).unwrap());
    expect!(got => values, places);
    assert_eq!(got.0.texts(), upload::<T, 1>(device, &values).texts());
}

#[test]
fn sorts_are_stable_at_every_length() {
    for device in devices() {
        for len in each([0, 1, 2, 3, 31, 32, 33, 129, 1024, 1025, MANY, 70_001]) {
            expect_sorted::<f32>(&device, &noise(len, 1));
        }
        for x in [Array1::ones(MANY), Array1::range(0.0, MANY as f64, 1.0), Array1::range(MANY as f64, 0.0, -1.0)] {
            expect_sorted::<f32>(&device, &x);
        }
    }
}

#[test]
fn every_type_sorts() {
    let x = noise(700, 2).mapv(|x| x.powi(35));
    for device in devices() {
        let checks = [
            expect_sorted::<f64>,
            expect_sorted::<f16>,
            expect_sorted::<bf16>,
            expect_sorted::<i32>,
            expect_sorted::<i64>,
            expect_sorted::<u8>,
            expect_sorted::<u32>,
            expect_sorted::<u64>,
            expect_sorted::<bool>,
        ];
        checks.iter().for_each(|check| check(&device, &x));
    }
}

#[test]
fn nan_is_last_and_the_zeros_are_equal() {
    let special = [3.0, NAN, 1.0, -NAN, f64::NEG_INFINITY, 0.0, -0.0, 0.0, f64::INFINITY, -0.0];
    for device in devices() {
        expect!(sorted::<f64>(&vector(&device, &special[..5])).unwrap() =>
            [special[4], 1.0, 3.0, NAN, NAN][..], [4, 2, 0, 1, 3][..]);
        for len in each([10, 129, MANY]) {
            let mut x = noise(len, 3);
            x.iter_mut().step_by(len / 10).zip(special).for_each(|(x, special)| *x = special);
            expect_sorted::<f32>(&device, &x);
            expect_sorted::<f64>(&device, &x);
        }
    }
}

#[fuse]
fn along_axes(x: &Array<f32, 3>) -> (Array<f32, 3>, Array<usize, 3>, Array<f32, 3>, Array<usize, 3>, Matrix<f32>) {
    (x.sort_axis(0), x.argsort_axis(1), sort(-x), x.argsort_axis(-1), x.sort_axis(1)[[.., x.shape()[1] / 2, ..]])
}

#[test]
fn each_lane_sorts_by_itself() {
    for shape in each([[2, 3, 0], [1, 1, 1], [3, 70, 5], [2, 2, 1500]]) {
        let x = noise(shape, 4).round();
        let [[first, _], [middle, middle_places], [_, last_places]] = [0, 1, 2].map(|k| ordered(&x, k, ascending));
        for device in devices() {
            for layout in each(LAYOUTS) {
                expect!(along_axes(&Laid::new(&device, &x, layout).view()).unwrap() => first, middle_places,
                    ordered(&-&x, 2, ascending)[0], last_places, middle.slice(s![.., shape[1] / 2, ..]));
            }
        }
    }
}

#[fuse]
fn sort_in_place(x: &mut Vector<f32>, y: &mut Vector<f32>) -> f32 {
    *y = y[argsort(x)];
    *x = sort(x);
    sum(x * y)
}

#[test]
fn an_array_may_be_replaced_by_its_sort() {
    let (x, y) = (noise(MANY, 5).round(), noise(MANY, 6).round());
    let [values, places] = ordered(&x, 0, ascending);
    for device in devices() {
        let (mut a, mut b) = (upload(&device, &x), upload(&device, &y));
        expect!((sort_in_place(&mut a, &mut b).unwrap(), a, b) => x.dot(&y), values, places.mapv(|k| y[k as usize]));
    }
}

#[fuse]
fn best<T: Element>(m: &Matrix<T>, k: usize) -> (Matrix<T>, Matrix<usize>) {
    m.top_k(k)
}

#[test]
fn the_top_come_largest_first_with_ties_in_order() {
    for device in devices() {
        let m = Matrix::from_shape(&device, [1, 4], &[5.0, -NAN, 5.0, 1.0]).unwrap();
        expect!(best(&m, 3).unwrap() => ndarray::arr2(&[[NAN, 5.0, 5.0]]), ndarray::arr2(&[[1, 0, 2]]));
        expect_error!(best(&m, 5) => OutOfBounds, "best");
        for (shape, k) in
            each([([3, 5], 0), ([3, 5], 5), ([0, 5], 2), ([70, 40], 3), ([2, MANY], 50), ([1, 3000], 1400)])
        {
            let mut m = noise(shape, 7).mapv(|x| (x * 30.0).round());
            m.iter_mut().step_by(1001).for_each(|x| *x = NAN);
            let [values, places] = ordered(&m, 1, |x, y| ascending(y, x));
            expect!(best::<f32>(&upload(&device, &m), k).unwrap() => values.slice(s![.., ..k]), places.slice(s![.., ..k]));
            let m = m.mapv(|x| f64::from(x as i32));
            let [values, places] = ordered(&m, 1, |x, y| ascending(y, x));
            expect!(best::<i64>(&upload(&device, &m), k).unwrap() => values.slice(s![.., ..k]), places.slice(s![.., ..k]));
        }
    }
}

#[fuse]
fn ranks(sorted: &Vector<f32>, keys: &Matrix<f32>) -> (Matrix<usize>, usize, Vector<usize>) {
    (searchsorted(sorted, keys), searchsorted(sorted, 1.0), searchsorted(2.0 * sorted, keys[[0, ..]] + keys[[0, ..]]))
}

#[test]
fn a_search_counts_what_is_below_its_key() {
    let mut keys = noise([3, 700], 8).mapv(|x| (x * 4.0).round() / 2.0);
    keys[[0, 5]] = NAN;
    for len in each([0, 1, 2, 7, 8, MANY]) {
        let mut x = noise(len, 9).round();
        x.iter_mut().skip(6).step_by(100).for_each(|x| *x = NAN);
        let [x, _] = ordered(&x, 0, ascending);
        let below = |key: f64| x.iter().filter(|&&x| ascending(x, key).is_lt()).count() as f64;
        let want = keys.mapv(below);
        for device in devices() {
            for layout in each(LAYOUTS) {
                expect!(ranks(&Laid::new(&device, &x, layout).view(), &upload(&device, &keys)).unwrap() =>
                    want, below(1.0), want.row(0));
            }
        }
    }
}

#[fuse]
fn ranks_by_row(m: &mut Matrix<f32>, rows: &Vector<usize>) -> Matrix<usize> {
    let mut found = zeros([rows.len(), 3]);
    for k in 0..rows.len() {
        let (i, key) = (rows[k], m[[k, 4]]);
        let ranks = [searchsorted(m[i], key), searchsorted(m[[i, k + 1..]], key), searchsorted(m[[1.., i]], key)];
        found[k] = stack(ranks, 0);
        m[i] += 1.0;
    }
    found
}

#[test]
fn a_search_takes_a_row_or_a_slice_that_moves() {
    let (start, rows) = (ndarray::Array2::from_shape_fn([6, 8], |(i, j)| (2 * i + j) as f64), [1, 1, 5, 0]);
    let (mut m, mut want) = (start.clone(), ndarray::Array2::zeros([4, 3]));
    for (k, i) in rows.into_iter().enumerate() {
        let parts = [m.row(i), m.slice(s![i, k + 1..]), m.slice(s![1.., i])];
        want.row_mut(k)
            .assign(&ndarray::arr1(&parts.map(|part| part.iter().filter(|&&x| x < m[[k, 4]]).count() as f64)));
        m.row_mut(i).mapv_inplace(|x| x + 1.0);
    }
    for device in devices() {
        for layout in each(LAYOUTS) {
            let mut m = Laid::new(&device, &start, layout);
            expect!(ranks_by_row(&mut m.view_mut(), &vector(&device, &rows)).unwrap() => want);
            let outcome = ranks_by_row(&mut m.view_mut(), &vector(&device, &[1 << 40]));
            expect_error!(settled(&device, outcome) => OutOfBounds, "ranks_by_row");
        }
    }
}

#[fuse]
fn with_one_element(x: &mut Matrix<f32>, keys: &Vector<f32>) -> Vector<usize> {
    let ranks = searchsorted(keys.mean_keepdim(0), keys);
    x[ranks.max_keepdim(0)] += 1.0;
    ranks
}

#[test]
fn an_axis_that_broadcasts_is_lent_as_one_element() {
    for device in devices() {
        let mut x = Matrix::zeros(&device, [2, 2]).unwrap();
        let ranks = with_one_element(&mut x, &vector(&device, &[1.0, 5.0, 2.0])).unwrap();
        assert_eq!((ranks.to_vec().unwrap(), x.to_vec().unwrap()), (vec![0, 1, 0], vec![0.0, 0.0, 1.0, 1.0]));
    }
}
