//! Lists of scalars as vectors, and loops over them.

use crate::support::{devices, noise, settled, upload, vector};
use gpu_fuse::{Matrix, Vector, fuse};
use ndarray::{Array1, Array2, arr1, arr2};

#[fuse]
fn moved(p: &Matrix<f32>, gravity: [f32; 3], dt: f32) -> (Matrix<f32>, Vector<f32>, Vector<f32>) {
    (p + dt * gravity * [1.0, 2.0, dt], dot(p, &gravity), [min(p), max(p), dt])
}

#[test]
fn a_list_that_meets_an_array_is_a_vector() {
    let (p, gravity) = (noise([70, 3], 1), arr1(&[1.0, -2.0, 4.0]));
    let ends = [f64::min, f64::max].map(|pick| p.iter().copied().reduce(pick).unwrap());
    for device in devices() {
        expect!(moved(&upload(&device, &p), [1.0, -2.0, 4.0], 0.5).unwrap() =>
            &p + arr1(&[0.5, -2.0, 1.0]), p.dot(&gravity), [ends[0], ends[1], 0.5][..]);
        expect_error!(moved(&Matrix::zeros(&device, [2, 4]).unwrap(), [0.0; 3], 0.5) => ShapeMismatch);
    }
}

#[fuse]
fn rotated(p: &Matrix<f64>, angles: &Vector<f64>) -> Matrix<f64> {
    let (sin, cos) = sum(angles).sin_cos();
    dot(p, [[cos, sin], [-sin, cos]])
}

#[test]
fn a_list_of_lists_is_a_matrix() {
    let (p, (sin, cos)) = (noise([9, 2], 1), 0.75f64.sin_cos());
    for device in devices() {
        expect!(rotated(&upload(&device, &p), &vector(&device, &[0.5, 0.25])).unwrap() =>
            p.dot(&arr2(&[[cos, sin], [-sin, cos]])); 1e-14);
    }
}

#[fuse]
mod lattice {
    use gpu_fuse::{Matrix, Vector};

    const CX: [i64; 3] = [0, 1, -1];
    const WEIGHT: [f32; 3] = [0.5, 0.375, 0.125];
    const SQUARES: [u32; 100] = {
        let (mut squares, mut i) = ([0; 100], 0);
        while i < 100 {
            squares[i] = (i * i) as u32;
            i += 1;
        }
        squares
    };

    pub fn stream(f: &mut Matrix<f32>) -> Vector<f32> {
        for q in 0..3 {
            f[q] = WEIGHT[q] * f[q].roll_axis(0, CX[q]);
        }
        dot(f.t(), WEIGHT)
    }

    pub fn look_up(keys: &Vector<usize>) -> (Vector<u32>, Vector<f32>) {
        (SQUARES[keys], WEIGHT[keys % 3])
    }
}

#[test]
fn a_constant_is_indexed_on_the_device() {
    let (f, weight) = (noise([3, 7], 1), arr1(&[0.5, 0.375, 0.125]));
    let want = Array2::from_shape_fn([3, 7], |(q, i)| weight[q] * f[[q, (i + [0, 6, 1][q]) % 7]]);
    for device in devices() {
        let mut f = upload(&device, &f);
        expect!((lattice::stream(&mut f).unwrap(), f) => want.t().dot(&weight), want);
        expect!(lattice::look_up(&vector(&device, &[99, 4, 2])).unwrap() => [9801, 16, 4][..], [0.5, 0.375, 0.125][..]);
        expect_error!(settled(&device, lattice::look_up(&vector(&device, &[100]))) => OutOfBounds, "100");
    }
}

#[fuse]
fn dilated(x: &Vector<f32>) -> (Vector<f32>, Vector<f32>) {
    let (mut y, mut coarse) = (x, x);
    for s in [1, 2, 4] {
        y += y.roll_axis(0, s);
        coarse = coarse[s..];
    }
    (y, coarse)
}

#[test]
fn a_loop_over_a_list_is_unrolled() {
    let x = noise(20, 1);
    for device in devices() {
        expect!(dilated(&upload(&device, &x)).unwrap() =>
            Array1::from_shape_fn(20, |i| (0..8).map(|k| x[(i + 20 - k) % 20]).sum::<f64>()), x.slice(ndarray::s![7..]));
    }
}

#[fuse]
fn horner(x: &Vector<f64>, coefficients: &[f64], fixed: &[f64; 2]) -> Vector<f64> {
    let mut y = zeros(x.shape());
    for c in coefficients {
        y = y * x + c;
    }
    for (k, c) in fixed.iter().enumerate() {
        y += c * (k + 1) as f64;
    }
    y
}

#[test]
fn a_loop_goes_over_a_slice_of_host_numbers() {
    for device in devices() {
        let x = vector(&device, &[0.0, 10.0]);
        expect!(horner(&x, &[1.0, 2.0, 3.0], &[0.5, 0.125]).unwrap() => [3.75, 123.75][..]);
        expect!(horner(&x, &[], &[0.0, 0.0]).unwrap() => [0.0, 0.0][..]);
    }
}

#[fuse]
fn picked(m: &Matrix<f32>, i: usize) -> (f32, Vector<f32>) {
    let rows = [2, 0];
    (m[[i, 1]], m[[rows, 0]])
}

#[test]
fn directly_inside_brackets_a_list_has_one_index_for_each_axis() {
    let m = noise([3, 2], 1);
    for device in devices() {
        expect!(picked(&upload(&device, &m), 2).unwrap() => m[[2, 1]], [m[[2, 0]], m[[0, 0]]][..]);
    }
}
