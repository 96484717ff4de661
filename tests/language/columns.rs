//! Loops that take an array a column at a time. On a GPU, large ones work on a copy whose columns are contiguous.

use crate::support::{Host, LAYOUTS, Laid, Number, devices, each, noise, settled, upload};
use gpu_fuse::{Array, Device, Float, Matrix, Vector, bf16, explain, fuse};
use ndarray::{Axis, s};

/// Enough for a copy.
const LARGE: [usize; 2] = [515, 67];

#[fuse]
fn recur<T: Float>(x: &mut Matrix<T>, steps: &Matrix<T>) -> Matrix<T> {
    let mut peaks = zeros_like(x);
    for j in 1..x.shape()[1] {
        x[[.., j]] = x[[.., j - 1]] + steps[[.., j]];
        peaks[[.., j]] = max(peaks[[.., j - 1]], steps[[.., j]]);
    }
    peaks
}

fn check<T: Float + Number>(device: &Device, shape: [usize; 2], layout: usize) {
    let (mut x, steps) = (noise(shape, 1).round(), noise(shape, 2).round());
    let mut laid = Laid::<T, 2>::new(device, &x, LAYOUTS[layout]);
    let got = recur(&mut laid.view_mut(), &Laid::new(device, &steps, LAYOUTS[layout]).view()).unwrap();
    let mut peaks = Host::<2>::zeros(shape);
    for (i, j) in ndarray::indices(shape).into_iter().filter(|&(_, j)| j > 0) {
        x[[i, j]] = x[[i, j - 1]] + steps[[i, j]];
        peaks[[i, j]] = peaks[[i, j - 1]].max(steps[[i, j]]);
    }
    expect!(got => peaks);
    laid.expect(&x);
}

#[test]
fn a_recurrence_along_rows_in_any_layout() {
    for device in devices() {
        for (shape, layout) in each([(LARGE, 0), (LARGE, 1), (LARGE, 3), (LARGE, 4), ([5, 9], 0), ([0, 9], 0)]) {
            check::<f32>(&device, shape, layout);
        }
        check::<bf16>(&device, LARGE, 0);
    }
}

#[test]
fn only_a_large_array_whose_rows_are_contiguous_is_copied() {
    #[fuse]
    fn smooth(x: &Array<f64, 3>, turns: usize) -> Matrix<f64> {
        let mut h = zeros_like(x[[.., .., 0]]);
        for j in 0..turns {
            h = 0.5 * h + x[[.., .., j]];
        }
        h
    }
    for device in devices() {
        for (rows, layout, turns, is_copied) in
            each([(200, 0, 60, true), (200, 4, 60, false), (200, 0, 9, false), (9, 0, 60, false)])
        {
            let x = noise([rows, 3, 60], 3);
            let laid = Laid::new(&device, &x, LAYOUTS[layout]);
            let (got, report) = explain(|| smooth(&laid.view(), turns).unwrap());
            assert_eq!(
                report.to_string().contains("a copy of `x` by columns"),
                is_copied && device.is_cuda(),
                "{report}"
            );
            expect!(got => x.slice(s![.., .., ..turns]).fold_axis(Axis(2), 0.0, |h, x| 0.5 * h + x));
        }
    }
}

#[test]
fn a_copy_rounds_as_its_array_would() {
    #[fuse]
    fn creep(x: &mut Matrix<bf16>, step: &Vector<f32>) {
        for j in 1..x.shape()[1] {
            x[[.., j]] = (x[[.., j - 1]] as f32 + step) as bf16;
        }
    }
    for device in devices() {
        let (mut x, step) = (upload(&device, &Host::<2>::ones(LARGE)), Host::<1>::from_elem(LARGE[0], 0.001));
        creep(&mut x, &upload(&device, &step)).unwrap();
        expect!(x => Host::<2>::ones(LARGE));
    }
}

#[test]
fn a_column_out_of_range_is_still_a_fault() {
    for device in devices() {
        let (mut x, steps) = (upload::<f32, 2>(&device, &noise(LARGE, 4)), upload(&device, &noise([LARGE[0], 64], 5)));
        expect_error!(settled(&device, recur(&mut x, &steps)) => OutOfBounds);
    }
}

/// The CPU stores `u` by columns if its rows are short and many.
#[test]
fn each_row_runs_a_stencil_of_its_own() {
    #[fuse]
    fn diffuse(start: &Matrix<f64>, steps: usize) -> Matrix<f64> {
        let mut u = start;
        for _ in 0..steps {
            u[[.., 1..-1]] += 0.25 * (u[[.., 2..]] + u[[.., ..-2]] - u.mean_keepdim(1));
        }
        u
    }
    for device in devices() {
        for shape @ [_, n] in each([[31, 5], [32, 2], [96, 48], [98, 49], [1040, 7]]) {
            let (start, mut u) = (upload(&device, &noise(shape, 6)), noise(shape, 6));
            for _ in 0..3 {
                let means = u.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
                let change = 0.25 * (&u.slice(s![.., 2..]) + &u.slice(s![.., ..n - 2]) - means);
                u.slice_mut(s![.., 1..n - 1]).zip_mut_with(&change, |u, change| *u += change);
            }
            expect!(diffuse(&start, 3).unwrap() => u; 1e-13);
        }
    }
}
