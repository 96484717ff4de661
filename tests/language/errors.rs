//! What is wrong with a call's arguments is an `Err` that names it, before anything is written.

use crate::support::{devices, each, vector};
use gpu_fuse::{Device, Matrix, Result, Vector, explain, fuse};

#[test]
fn a_shape_mismatch_names_the_parameters_and_writes_nothing() -> Result<()> {
    #[fuse]
    fn affine(out: &mut Vector<f32>, weights: &Matrix<f32>, input: &Vector<f32>) {
        *out = 0.0;
        *out += dot(weights, input);
    }
    for device in devices() {
        let mut out = vector(&device, &[5.0; 2]);
        for (shape, n) in each([([2, 3], 4), ([7, 3], 3), ([2, 3], 1), ([1, 3], 3), ([2, 3], 0), ([0, 3], 3)]) {
            let (weights, input) = (Matrix::zeros(&device, shape)?, Vector::zeros(&device, [n])?);
            let (result, report) = explain(|| affine(&mut out, &weights, &input));
            let other = if n == 3 { ("out", 2) } else { ("input", n) };
            expect_error!(result => ShapeMismatch, "affine", "weights", &format!("{shape:?}"), other.0, &format!("[{}]", other.1));
            assert!(report.kernels().is_empty());
            expect!(out => [5, 5]);
        }
    }
    Ok(())
}

#[test]
fn shapes_are_checked_where_values_are_not_used() -> Result<()> {
    #[fuse]
    fn first(a: &Vector<f32>, b: &Vector<f32>) -> f32 {
        (a + b)[0]
    }
    #[fuse]
    fn size(a: &Vector<f32>, b: &Vector<f32>) -> usize {
        (a + b).len()
    }
    for device in devices() {
        let (a, b) = (vector(&device, &[1.0; 3]), vector(&device, &[1.0; 4]));
        expect_error!(first(&a, &b) => ShapeMismatch, "first", "[3]", "[4]");
        expect_error!(size(&a, &b) => ShapeMismatch, "size", "[3]", "[4]");
    }
    Ok(())
}

#[test]
fn bounds_past_the_length_are_errors() -> Result<()> {
    #[fuse]
    fn clear(signal: &mut Vector<f32>, start: usize, end: usize, back: usize, at: usize) {
        signal[start..=end] = 0.0;
        signal[..-back] += 1.0;
        signal[at] = 9.0;
    }
    #[fuse]
    fn tail(signal: &Vector<f32>, start: i32) -> Vector<f32> {
        signal[start..]
    }
    for device in devices() {
        let mut x = vector(&device, &[5.0; 4]);
        for [start, end, back, at] in
            each([[5, 1, 1, 0], [0, 4, 1, 0], [0, usize::MAX, 1, 0], [0, 1, 5, 0], [0, 1, 1, 4]])
        {
            expect_error!(clear(&mut x, start, end, back, at) => OutOfBounds, "clear", "signal", "[4]");
            expect!(x => [5; 4]);
        }
        // Only a written minus counts from the end.
        expect_error!(tail(&x, -1) => OutOfBounds, "tail", "-1");
        clear(&mut x, 4, 1, 4, 3)?;
        expect!((tail(&x, 4)?, x) => [0; 0], [5, 5, 5, 9]);
    }
    Ok(())
}

#[test]
fn bad_steps_and_shapes_are_errors() -> Result<()> {
    #[fuse]
    fn thin(x: &Vector<f32>, step: usize, n: usize) -> Matrix<f32> {
        x.step_axis(0, step).broadcast_to([2, n])
    }
    #[fuse]
    fn square(device: &Device, n: usize) -> Matrix<f32> {
        zeros([n, n])
    }
    #[fuse]
    fn count(device: &Device, n: usize) -> usize {
        count_true(full([n, n], true))
    }
    for device in devices() {
        let x = vector(&device, &[1.0; 4]);
        expect_error!(thin(&x, 0, 4) => InvalidArgument, "thin", "step");
        expect_error!(thin(&x, 2, 4) => ShapeMismatch, "thin", "broadcast_to");
        for n in each([1 << 31, 1 << 32, usize::MAX]) {
            expect_error!(square(&device, n) => OutOfMemory);
        }
        assert!(count(&device, 1 << 32).is_err());
    }
    Ok(())
}

#[test]
fn arrays_of_one_call_share_a_device() -> Result<()> {
    #[fuse]
    fn add_into(target: &mut Vector<f32>, source: &Vector<f32>, place: &Device) {
        *target += source;
    }
    let all = Vec::from_iter(devices());
    for (a, b) in each(all.iter().flat_map(|a| all.iter().map(move |b| (a, b)))) {
        let mut target = vector(a, &[1.0]);
        let by_array = add_into(&mut target, &vector(b, &[2.0]), a);
        let by_device = add_into(&mut target, &vector(a, &[2.0]), b);
        if a == b {
            expect!(by_array.and(by_device).map(|()| target)? => [5]);
        } else {
            expect_error!(by_array => DeviceMismatch, "add_into", "target", "source");
            expect_error!(by_device => DeviceMismatch, "add_into", "target");
            expect!(target => [1]);
        }
    }
    Ok(())
}
