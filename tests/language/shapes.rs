//! Reshaping, joining, padding, windows, triangles, and several arrays of indices.

use crate::support::{Host, LAYOUTS, Laid, MANY, devices, each, noise, settled, upload, vector};
use gpu_fuse::{Array, Device, Element, Float, Matrix, Vector, f16, fuse};
use ndarray::{Array1, Array2, Array3, Axis, Order, arr2, concatenate, s, stack};

#[fuse]
fn reshaped(m: &Matrix<f32>, width: usize) -> (Vector<f32>, Vector<f32>, Matrix<f32>, Array<f32, 3>, Vector<f32>) {
    let pooled = (m + 1.0).reshape([-1, width]).max_axis(1);
    (m.flatten(), m.t().flatten(), m.reshape(m.t().shape()), (2.0 * m).reshape([width, 1, -1]), pooled)
}

#[test]
fn a_reshape_keeps_row_major_order() {
    for (rows, columns, width) in each([(2, 3, 2), (0, 4, 2), (70, 129, 3), (300, 1000, 500)]) {
        let m = noise([rows, columns], 1);
        let shaped = |shape: &[usize]| m.to_shape((shape, Order::RowMajor)).unwrap().to_owned();
        let pooled = shaped(&[m.len() / width, width]).fold_axis(Axis(1), -9.0f64, |a, x| a.max(x + 1.0));
        for device in devices() {
            for layout in each(LAYOUTS).take(if rows < 100 { 5 } else { 1 }) {
                expect!(reshaped(&Laid::new(&device, &m, layout).view(), width).unwrap() =>
                    m.flatten(), m.t().flatten(), shaped(&[columns, rows]),
                    shaped(&[width, 1, m.len() / width]) * 2.0, pooled);
            }
        }
    }
}

#[fuse]
fn transpose_in_place<T: Element>(x: &mut Vector<T>, rows: usize) {
    *x = x.reshape([rows, -1]).t().flatten();
}

#[test]
fn a_reshape_must_keep_the_number_of_elements() {
    for device in devices() {
        let mut x = vector(&device, &[0u8, 1, 2, 3, 4, 5]);
        transpose_in_place(&mut x, 2).unwrap();
        expect!(x => [0, 3, 1, 4, 2, 5][..]);
        for rows in each([4, 0, 7]) {
            expect_error!(transpose_in_place(&mut x, rows) => ShapeMismatch, "transpose_in_place");
        }
    }
}

#[fuse]
fn joined(a: &Matrix<f64>, b: &Matrix<f64>) -> (Matrix<f64>, Matrix<f64>, Array<f64, 3>, Array<f64, 3>, Vector<f64>) {
    let sums = concat([a, b[[.., 1..]]], -1).sum_axis(1);
    let ends = stack([sum(a), b[[0, 0]], 7.0], 0);
    (
        concat([a, b * 2.0, a], 0),
        concat([a[[.., 1..]], -b], 1),
        stack([a, b], 0),
        stack([a, b, a + b], -1),
        concat([sums, ends], 0),
    )
}

#[test]
fn parts_are_joined_along_any_axis() {
    for shape in each([[1, 1], [3, 4], [130, 70]]) {
        let (a, b) = (noise(shape, 2), noise(shape, 3));
        let sums = a.sum_axis(Axis(1)) + b.slice(s![.., 1..]).sum_axis(Axis(1));
        for device in devices() {
            for layout in each(LAYOUTS) {
                expect!(joined(&Laid::new(&device, &a, layout).view(), &upload(&device, &b)).unwrap() =>
                    concatenate![Axis(0), a, &b * 2.0, a], concatenate![Axis(1), a.slice(s![.., 1..]), -&b],
                    stack![Axis(0), a, b], stack![Axis(2), a, b, &a + &b],
                    concatenate![Axis(0), sums, [a.sum(), b[[0, 0]], 7.0]]);
            }
        }
    }
    for device in devices() {
        let [a, b] = [[2, 3], [2, 4]].map(|shape| upload(&device, &noise(shape, 1)));
        expect_error!(joined(&a, &b) => ShapeMismatch, "joined");
    }
}

#[fuse]
fn padded_reciprocals<T: Float>(x: &Vector<T>) -> Vector<T> {
    (1.0 / x).pad_axis(0, 1, 1, 0.0)
}

#[fuse]
fn framed(m: &Matrix<f32>, before: usize, after: usize) -> (Matrix<f32>, Matrix<f32>) {
    let wide = m.pad_axis(1, 1, 1, 0.0);
    (m.pad_axis(0, before, after, sum(m)).pad_axis(-1, after, 0, 9.0), wide[[.., 2..]] - wide[[.., ..-2]])
}

#[test]
fn padding_is_not_computed_from_what_it_pads() {
    for device in devices() {
        expect!(padded_reciprocals(&vector(&device, &[2.0f32, 4.0])).unwrap() => [0.0, 0.5, 0.25, 0.0][..]);
        expect!(padded_reciprocals::<f16>(&vector(&device, &[])).unwrap() => [0.0, 0.0][..]);
        for ([rows, columns], before, after) in each([([2, 3], 0, 0), ([0, 2], 1, 2), ([70, 130], 3, 40)]) {
            let m = noise([rows, columns], 4);
            let mut want = Array2::from_elem([before + rows + after, after + columns], 9.0);
            want.slice_mut(s![.., after..]).fill(m.sum());
            want.slice_mut(s![before..before + rows, after..]).assign(&m);
            let at = |i, j: usize| m.get([i, j]).copied().unwrap_or(0.0);
            let slopes = Array2::from_shape_fn(m.dim(), |(i, j)| at(i, j + 1) - at(i, j.wrapping_sub(1)));
            expect!(framed(&upload(&device, &m), before, after).unwrap() => want, slopes);
        }
    }
}

#[fuse]
fn windowed(m: &Matrix<f32>, kernel: &Matrix<f32>) -> (Array<f32, 3>, Matrix<f32>, Matrix<f32>) {
    let [height, width] = kernel.shape();
    let patches = m.windows_axis(0, height).windows_axis(1, width);
    (
        m.windows_axis(0, height),
        (patches * kernel).sum_axis([2, 3]),
        m.windows_axis(-1, width).step_axis(1, 2).max_axis(2),
    )
}

#[test]
fn windows_overlap() {
    for (shape, size) in each([([3, 3], [3, 3]), ([5, 9], [1, 4]), ([40, 150], [3, 5])]) {
        let (m, kernel) = (noise(shape, 5), noise(size, 6).round());
        let counts = [shape[0] + 1 - size[0], shape[1] + 1 - size[1]];
        let down = Array3::from_shape_fn([counts[0], shape[1], size[0]], |(i, j, k)| m[[i + k, j]]);
        let sums =
            Array2::from_shape_fn(counts, |(i, j)| (&m.slice(s![i..i + size[0], j..j + size[1]]) * &kernel).sum());
        let pooled = Array2::from_shape_fn([shape[0], counts[1].div_ceil(2)], |(i, j)| {
            m.slice(s![i, 2 * j..2 * j + size[1]]).fold(-9.0f64, |a, &x| a.max(x))
        });
        for device in devices() {
            for layout in each(LAYOUTS) {
                let laid = Laid::new(&device, &m, layout);
                expect!(windowed(&laid.view(), &upload(&device, &kernel)).unwrap() => down, sums, pooled);
            }
        }
    }
    for device in devices() {
        let [m, kernel] = [[2, 5], [4, 2]].map(|shape| upload(&device, &noise(shape, 1)));
        expect_error!(windowed(&m, &kernel) => OutOfBounds, "windowed");
    }
}

#[fuse]
fn triangles(x: &Array<f32, 3>, k: i32) -> (Array<f32, 3>, Array<f32, 3>, Matrix<f32>) {
    (x.tril(k), (1.0 / x).triu(k), x[[0, .., ..]].tril(-1) + x[[1, .., ..]].triu(0))
}

#[test]
fn triangles_are_those_of_the_last_two_axes() {
    let x = noise([2, 37, 70], 7).mapv(|x| 2f64.powi(x as i32));
    let kept = |keeps: &dyn Fn(i64) -> bool, x: &Host<3>| {
        Array3::from_shape_fn(x.dim(), |(b, i, j)| if keeps(j as i64 - i as i64) { x[[b, i, j]] } else { 0.0 })
    };
    let mixed = &kept(&|d| d < 0, &x).slice(s![0, .., ..]) + &kept(&|d| d >= 0, &x).slice(s![1, .., ..]);
    for device in devices() {
        for k in each([0, 1, -3, 100, i32::MIN]) {
            expect!(triangles(&upload(&device, &x), k).unwrap() =>
                kept(&|d| d <= k.into(), &x), kept(&|d| d >= k.into(), &x.recip()), mixed);
        }
    }
}

#[fuse]
fn sources(device: &Device, n: usize, end: f64) -> (Matrix<f32>, Matrix<i32>, Vector<f64>) {
    (2.0 * gpu_fuse::eye(n), gpu_fuse::eye(n), gpu_fuse::linspace(0.1, end, n))
}

#[test]
fn a_linspace_ends_exactly() {
    for device in devices() {
        for n in each([0, 1, 2, 7, 130]) {
            let (got, eye) = (sources(&device, n, 0.7).unwrap(), Array2::<f64>::eye(n));
            expect!(got => &eye * 2.0, eye, Array1::linspace(0.1, 0.7, n); 1e-15);
            let points = got.2.to_vec().unwrap();
            assert!(n < 2 || [points[0], points[n - 1]] == [0.1, 0.7]);
        }
    }
}

#[fuse]
fn picked(
    x: &Array<f32, 3>,
    i: &Vector<usize>,
    j: &Vector<i32>,
) -> (Vector<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>) {
    let m = x[[.., .., 0]];
    (m[[i, j]], m[[i.insert_axis(1), j[..3]]], x[[i, j, ..]], x[[.., j, i % 2]], x[[i, .., i % 2]])
}

#[test]
fn arrays_of_indices_broadcast_together() {
    let x = noise([5, 7, 2], 8);
    let (i, j) = (Vec::from_iter((0..MANY).map(|k| k * k % 5)), Vec::from_iter((0..MANY).map(|k| k * 3 % 7)));
    for device in devices() {
        let columns = vector(&device, &Vec::from_iter(j.iter().map(|&j| j as i32)));
        for layout in each(LAYOUTS) {
            expect!(picked(&Laid::new(&device, &x, layout).view(), &vector(&device, &i), &columns).unwrap() =>
                Array1::from_shape_fn(MANY, |k| x[[i[k], j[k], 0]]),
                Array2::from_shape_fn([MANY, 3], |(k, l)| x[[i[k], j[l], 0]]),
                Array2::from_shape_fn([MANY, 2], |(k, l)| x[[i[k], j[k], l]]),
                Array2::from_shape_fn([5, MANY], |(l, k)| x[[l, j[k], i[k] % 2]]),
                Array2::from_shape_fn([MANY, 7], |(k, l)| x[[i[k], l, i[k] % 2]]));
        }
    }
}

#[fuse]
fn entries(m: &Matrix<f32>, rows: &Vector<i32>, columns: &Vector<i32>) -> Vector<f32> {
    m[[rows, columns]]
}

#[test]
fn each_index_is_checked_against_its_own_axis() {
    for device in devices() {
        let (m, rows) = (upload(&device, &arr2(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])), vector(&device, &[0]));
        for column in each([3, -1]) {
            expect_error!(settled(&device, entries(&m, &rows, &vector(&device, &[column]))) => OutOfBounds);
        }
        expect_error!(entries(&m, &rows, &vector(&device, &[0, 1])) => ShapeMismatch);
    }
}

#[fuse]
fn by_flat_index(x: &Array<f64, 3>, at: &Vector<i32>) -> (Vector<f64>, f64) {
    (x.permute([2, 0, 1]).flatten()[at], x.sum_keepdim(1).flatten()[at[0]])
}

#[test]
fn a_flattened_array_is_indexed_in_row_major_order() {
    for device in devices() {
        let x = Array::from_shape(&device, [2, 3, 4], &Vec::from_iter((0..24).map(f64::from))).unwrap();
        let (picked, one) = by_flat_index(&x, &vector(&device, &[5, 0, 23, 7, 16])).unwrap();
        assert_eq!((picked.to_vec().unwrap(), one), (vec![20.0, 0.0, 23.0, 5.0, 18.0], 51.0));
        for bad in each([24, -1]) {
            let outcome = settled(&device, by_flat_index(&x, &vector(&device, &[0, bad])));
            expect_error!(outcome => OutOfBounds, "by_flat_index");
        }
    }
}
