//! Short rows and small arrays, at the sizes where the CPU changes between plain loops, columns and blocks.

use crate::support::{Host, LAYOUTS, Laid, Layout, Number, devices, each, noise, upload};
use gpu_fuse::{Device, Float, Matrix, Vector, bf16, fuse};
use ndarray::{Axis, s};

const WIDTHS: [usize; 10] = [1, 2, 3, 4, 7, 16, 17, 33, 47, 70];

#[fuse]
fn centre<T: Float>(x: &mut Matrix<T>, old: &mut Matrix<T>) -> f32 {
    let most = x.max_keepdim(1);
    (*x, *old) = (x - most + old, x);
    sum(most as f32)
}

fn check_centre<T: Float + Number>(device: &Device, shape: [usize; 2], layout: Layout) {
    let (x, old) = (noise(shape, 1).round(), noise(shape, 2).round());
    let most = x.fold_axis(Axis(1), -9.0, |a, b| b.max(*a)).insert_axis(Axis(1));
    let (mut first, mut second) = (Laid::<T, 2>::new(device, &x, layout), Laid::new(device, &old, Layout::Sliced));
    expect!(centre(&mut first.view_mut(), &mut second.view_mut()).unwrap() => most.sum());
    first.expect(&(&x - &most + &old));
    second.expect(&x);
}

#[test]
fn rows_are_updated_in_place_at_any_width() {
    let cpu = Device::cpu();
    for shape in each(WIDTHS.into_iter().flat_map(|width| [3, 301, 5003].map(|rows| [rows, width]))) {
        for layout in each(LAYOUTS) {
            check_centre::<f32>(&cpu, shape, layout);
            check_centre::<f64>(&cpu, shape, layout);
        }
        check_centre::<bf16>(&cpu, shape, Layout::Dense);
    }
}

#[test]
fn slices_of_short_rows_with_a_total() {
    #[fuse]
    fn differences(x: &Matrix<f64>, out: &mut Matrix<f64>) -> (f64, usize) {
        let step = x[[.., 1..]] - x[[.., ..-1]];
        out[[.., 1..]] = step;
        (sum(step), argmax(step))
    }
    let cpu = Device::cpu();
    // The most rows are shared among threads, whose chunks begin within a row.
    for shape in each(WIDTHS[1..].iter().flat_map(|&width| [2, 40_001].map(|rows| [rows, width]))) {
        let (x, mut want) = (noise(shape, 3), noise(shape, 4));
        let step = &x.slice(s![.., 1..]) - &x.slice(s![.., ..-1]);
        let most = step.fold(-9.0, |a, b| b.max(a));
        let mut out = upload(&cpu, &want);
        let first = step.iter().position(|&it| it == most).unwrap() as f64;
        expect!(differences(&upload(&cpu, &x), &mut out).unwrap() => step.sum(), first);
        want.slice_mut(s![.., 1..]).assign(&step);
        expect!(out => want);
    }
}

#[test]
fn small_matrices_in_a_loop() {
    #[fuse]
    fn relax(a: &mut Matrix<f64>, v: &mut Vector<f64>) {
        for k in 0..v.len() {
            *a = min(a, abs(a[[.., k]].insert_axis(1) + a[[k, ..]]));
            *v = tanh(dot(a, v) / norm(v));
        }
    }
    for device in devices() {
        for n in each([1, 3, 6, 13, 30]) {
            let (mut a, mut v) = (noise([n, n], 5) / n as f64, noise([n], 6));
            let (mut matrix, mut vector) = (upload(&device, &a), upload(&device, &v));
            relax(&mut matrix, &mut vector).unwrap();
            for k in 0..n {
                a = Host::<2>::from_shape_fn([n, n], |(i, j)| a[[i, j]].min((a[[i, k]] + a[[k, j]]).abs()));
                v = (a.dot(&v) / v.dot(&v).sqrt()).mapv(f64::tanh);
            }
            expect!((matrix, vector) => a, v; 1e-9);
        }
    }
}

#[test]
fn a_short_norm_neither_overflows_nor_underflows() {
    #[fuse]
    fn norms<T: Float>(x: &Matrix<T>, out: &mut Vector<T>) {
        for i in 0..out.len() {
            out[i] = norm(x[[i, ..]]);
        }
    }
    fn check<T: Float + Number>(device: &Device, scales: [f64; 5], tolerance: f64) {
        for scale in each(scales) {
            let tiny = scales[0];
            let rows = [[3.0, 0.0, -4.0], [tiny / scale, 4.0, 3.0], [4.0, 3.0, f64::NAN], [f64::INFINITY, 1.0, 0.0]];
            let x = ndarray::arr2(&rows) * scale;
            let mut out = upload::<T, 1>(device, &Host::<1>::zeros(4));
            norms(&upload(device, &x), &mut out).unwrap();
            let got = Host::<1>::from_iter(out.to_vec().unwrap().into_iter().map(|it| Number::to_f64(it) / scale));
            let want = [5.0, f64::hypot(5.0, tiny / scale), f64::NAN, f64::INFINITY];
            expect!(upload::<f64, 1>(device, &got) => want[..]; tolerance);
        }
    }
    for device in devices() {
        // The second and the fourth put a row's elements on both sides of the bounds for scaling.
        check::<f64>(&device, [1e-300, 3e-136, 1.0, 3e134, 1e300], 1e-15);
        check::<f32>(&device, [1e-30, 1e-13, 1.0, 3e17, 1e30], 3e-7);
    }
}
