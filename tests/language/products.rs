//! Products of matrices.

use crate::support::{Host, LAYOUTS, Laid, Number, devices, each, noise, upload};
use gpu_fuse::{Array, Device, Float, Matrix, Vector, bf16, f16, fuse};
use ndarray::{Array2, Array4, Axis, IntoDimension, arr2, s};

/// Small whole numbers, whose products and sums are exact in any order.
fn whole<S: IntoDimension>(shape: S, seed: u64) -> ndarray::Array<f64, S::Dim> {
    noise(shape, seed).round()
}

/// ndarray's own product would use the library that the CPU back end uses.
fn times(a: &Host<2>, b: &Host<2>) -> Host<2> {
    Array2::from_shape_fn([a.nrows(), b.ncols()], |(i, j)| a.row(i).iter().zip(b.column(j)).map(|(x, y)| x * y).sum())
}

#[fuse]
fn product<T: Float>(a: &Matrix<T>, b: &Matrix<T>) -> Matrix<T> {
    dot(a, b)
}

fn expect_product<T: Float + Number>(device: &Device, [m, k, n]: [usize; 3]) {
    let (a, b) = (whole([m, k], 1), whole([k, n], 2));
    let want = times(&a, &b).mapv(|x| <T as Number>::from_f64(x).to_f64());
    expect!(product::<T>(&upload(device, &a), &upload(device, &b)).unwrap() => want);
}

#[test]
fn products_of_every_shape_and_float() {
    let small = [[0, 3, 2], [2, 0, 3], [20, 0, 30], [3, 2, 0], [1, 1, 1], [3, 3, 3], [7, 129, 16], [700, 5, 9]];
    let large = [[1, 40, 300], [300, 40, 1], [33, 17, 65], [130, 131, 132], [3, 9000, 18], [260, 3, 300]];
    for device in devices() {
        for shape in each(small.into_iter().chain(large)) {
            expect_product::<f32>(&device, shape);
            expect_product::<f64>(&device, shape);
        }
        for shape in each([[3, 3, 3], [40, 9, 5], [20, 0, 30], [130, 131, 20]]) {
            expect_product::<f16>(&device, shape);
            expect_product::<bf16>(&device, shape);
        }
    }
}

#[test]
fn factors_may_have_any_layout() {
    for [m, k, n] in each([[5, 6, 7], [35, 20, 70]]) {
        let (a, b) = (whole([m, k], 3), whole([k, n], 4));
        for device in devices() {
            for layouts in each(LAYOUTS.into_iter().flat_map(|first| LAYOUTS.map(|second| [first, second]))) {
                let (left, right) = (Laid::new(&device, &a, layouts[0]), Laid::new(&device, &b, layouts[1]));
                expect!(product::<f32>(&left.view(), &right.view()).unwrap() => times(&a, &b));
            }
        }
    }
}

#[test]
fn no_bits_are_dropped() {
    for device in devices() {
        let [a, b] = [1024.5, 1.0].map(|x| upload::<f32, 2>(&device, &arr2(&[[x]])));
        expect!(product(&a, &b).unwrap() => arr2(&[[1024.5]]));
        let [a, b] = [[1, 4096], [4096, 1]].map(|shape| upload::<f16, 2>(&device, &Array2::ones(shape)));
        expect!(product(&a, &b).unwrap() => arr2(&[[4096.0]]));
        let [a, b] = [[2, 3], [4, 2]].map(|shape| upload::<f32, 2>(&device, &Array2::ones(shape)));
        expect_error!(product(&a, &b) => ShapeMismatch, "product");
    }
}

#[test]
fn an_infinity_reaches_only_its_own_row() {
    let (mut a, b) = (whole([35, 19], 5), whole([19, 33], 6));
    a[[34, 18]] = f64::INFINITY;
    for device in devices() {
        expect!(product::<f32>(&upload(&device, &a), &upload(&device, &b)).unwrap() => times(&a, &b));
    }
}

#[fuse]
fn layers(x: &Matrix<f32>, w: &Matrix<f32>, bias: &Vector<f32>) -> (Matrix<f32>, Vector<f32>, f32, f32, Vector<f32>) {
    let hidden = (dot(x - 1.0, w.t()) + bias).max(0.0);
    (dot(hidden, w), hidden.max_axis(1), max(dot(x.t(), x)), trace(dot(w, w.t())), diag(dot(x, x.t())))
}

#[test]
fn factors_and_users_are_any_expressions() {
    for [m, k, n] in each([[2, 3, 4], [70, 9, 40], [130, 33, 17]]) {
        let (x, w, bias) = (whole([m, k], 7), whole([n, k], 8), whole(n, 9));
        let hidden = (times(&(&x - 1.0), &w.t().to_owned()) + &bias).mapv(|x| x.max(0.0));
        let largest = times(&x.t().to_owned(), &x).fold(0.0f64, |a, &x| a.max(x));
        for device in devices() {
            expect!(layers(&upload(&device, &x), &upload(&device, &w), &upload(&device, &bias)).unwrap() =>
                times(&hidden, &w), hidden.fold_axis(Axis(1), 0.0f64, |a, &x| a.max(x)), largest, w.pow2().sum(),
                x.pow2().sum_axis(Axis(1)));
        }
    }
}

#[fuse]
fn square(m: &mut Matrix<i32>, times: usize) {
    for _ in 0..times {
        *m = dot(m, m) % 100;
    }
}

#[test]
fn a_factor_may_be_replaced_by_the_product() {
    for n in each([3, 70]) {
        let m = whole([n, n], 1);
        let want = (0..3).fold(m.clone(), |m, _| times(&m, &m) % 100.0);
        for device in devices() {
            let mut got = upload(&device, &m);
            square(&mut got, 3).unwrap();
            expect!(got => want);
        }
    }
}

#[fuse]
fn batched(a: &Array<f32, 3>, b: &Array<f32, 3>) -> (Array<f32, 3>, Array<f32, 3>, Array<f32, 3>, Array<f32, 4>) {
    (matmul(a, b), matmul(a, b[[0, .., ..]]), matmul(a[[0, .., ..]], b), matmul(a[[..2, .., ..]].insert_axis(1), b))
}

#[test]
fn leading_axes_broadcast() {
    for [count, m, k, n] in each([[2, 1, 1, 1], [700, 3, 3, 3], [50, 4, 4, 4], [30, 5, 7, 16], [3, 20, 9, 40]]) {
        let (a, b) = (whole([count, m, k], 2), whole([count, k, n], 3));
        let entry = |p: usize, q: usize, i: usize, j: usize| a.slice(s![p, i, ..]).dot(&b.slice(s![q, .., j]));
        let each_with = |pick: fn(usize) -> [usize; 2]| {
            ndarray::Array3::from_shape_fn([count, m, n], |(p, i, j)| entry(pick(p)[0], pick(p)[1], i, j))
        };
        let pairs = Array4::from_shape_fn([2, count, m, n], |(p, q, i, j)| entry(p, q, i, j));
        for device in devices() {
            for layout in each(LAYOUTS) {
                let (left, right) = (Laid::new(&device, &a, layout), Laid::new(&device, &b, layout));
                expect!(batched(&left.view(), &right.view()).unwrap() =>
                    each_with(|p| [p, p]), each_with(|p| [p, 0]), each_with(|p| [0, p]), pairs);
            }
        }
    }
}
