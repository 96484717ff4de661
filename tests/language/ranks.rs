//! Kernels and helpers that take any rank.

use crate::support::{devices, noise, upload, vector};
use gpu_fuse::{Array, Float, Matrix, fuse};
use ndarray::{ArrayD, Axis};

#[fuse]
fn softmax<T: Float, const R: usize>(x: &Array<T, R>) -> Array<T, R> {
    let e = exp(x - x.max_keepdim(-1));
    e / e.sum_keepdim(-1)
}

fn reference(x: ArrayD<f64>) -> ArrayD<f64> {
    let (last, e) = (Axis(x.ndim() - 1), x.exp());
    &e / &e.sum_axis(last).insert_axis(last)
}

#[test]
fn axes_count_from_the_end() {
    let (a, b, c) = (noise(70, 1), noise([3, 33], 2), noise([2, 3, 2, 5], 3));
    for device in devices() {
        let got = (
            softmax(&upload::<f32, 1>(&device, &a)).unwrap(),
            softmax(&upload::<f64, 2>(&device, &b)).unwrap(),
            softmax(&upload::<f32, 4>(&device, &c)).unwrap(),
        );
        expect!(got => reference(a.clone().into_dyn()), reference(b.clone().into_dyn()), reference(c.clone().into_dyn()); 1e-6);
    }
}

#[fuse]
fn axpy<const R: usize>(y: &mut Array<f32, R>, x: &Array<f32, R>) -> f32 {
    *y += x * R as f32;
    sum(y) / y.len() as f32
}

#[test]
fn the_rank_is_a_number_too() {
    let (x, y) = (noise([4, 8], 1), noise([4, 8], 2));
    for device in devices() {
        let mut matrix: Matrix<f32> = upload(&device, &y);
        expect!(axpy(&mut matrix, &upload(&device, &x)).unwrap() => (&y + &x * 2.0).mean().unwrap());
        assert_eq!(axpy(&mut vector(&device, &[3.0]), &vector(&device, &[5.0])), Ok(8.0));
    }
}

#[fuse]
fn scaled<const R: usize, const S: usize>(x: &Array<f32, R>, by: &Array<f32, S>) -> Array<f32, R> {
    x * sum(by)
}

#[test]
fn two_ranks_are_independent() {
    let (x, by) = (noise([2, 3, 4], 1), noise(5, 2));
    for device in devices() {
        expect!(scaled(&upload::<_, 3>(&device, &x), &upload::<_, 1>(&device, &by)).unwrap() => &x * by.sum(); 1e-6);
    }
}
