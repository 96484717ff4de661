//! Host values going in, and results coming out.

use crate::support::{devices, vector};
use gpu_fuse::{Device, Matrix, Result, Scalar, Vector, bf16, explain, f16, fuse};
use std::cell::RefCell;

const GAIN: f32 = 3.0;
static OFFSET: i32 = -2;

struct Settings {
    rate: f32,
    bounds: (f32, f32),
    weights: [f32; 2],
    skip: usize,
    is_on: bool,
}

impl Settings {
    const BIAS: f32 = 0.5;

    fn new(rate: f32, skip: usize, is_on: bool) -> Self {
        Settings { rate, bounds: (-100.0, 7.0), weights: [1.0, 4.0], skip, is_on }
    }

    fn doubled(&self) -> f32 {
        2.0 * self.rate
    }

    #[fuse]
    fn apply(&self, x: &Vector<f32>) -> Vector<f32> {
        let y = (x * self.rate).clamp(self.bounds.0, self.bounds.1) + self.weights[1] + self.doubled() + Self::BIAS;
        (if self.is_on { y } else { -y })[self.skip..]
    }

    #[fuse]
    fn biased(x: &Vector<f32>) -> Vector<f32> {
        x + Self::BIAS
    }
}

#[test]
fn fields_and_methods_of_self_are_leaves() -> Result<()> {
    for device in devices() {
        let x = vector(&device, &[1.0, 2.0, 5.0]);
        expect!(Settings::new(2.0, 0, true).apply(&x)? => [10.5, 12.5, 15.5]);
        expect!(Settings::new(1.0, 1, false).apply(&x)? => [-8.5, -11.5]);
        expect!(Settings::biased(&x)? => [1.5, 2.5, 5.5]);
    }
    Ok(())
}

#[test]
fn new_values_and_lengths_reuse_the_kernel() -> Result<()> {
    for device in devices() {
        let source = |rate, n, is_on| {
            let x = vector(&device, &vec![1.0; n]);
            let (y, report) = explain(|| Settings::new(rate, 0, is_on).apply(&x));
            assert_eq!(report.kernels().len(), 1);
            y.map(|_| report.kernels()[0].cuda_source().to_owned())
        };
        assert_eq!(
            [source(0.0, 100, true)?, source(1.0, 101, false)?],
            [source(-7.5, 999, true)?, source(2.0, 64, true)?]
        );
    }
    Ok(())
}

#[test]
fn paths_calls_and_macros_are_leaves() -> Result<()> {
    macro_rules! answer {
        () => {
            42.0
        };
    }
    fn schedule(step: u32) -> f32 {
        1.0 / step as f32
    }
    #[fuse]
    fn leaves<const N: usize>(
        x: &Scalar<f32>,
        step: u32,
        table: &[f32],
        name: &str,
        maybe: Option<f32>,
    ) -> (f32, f32, f32, f32) {
        let rate = schedule(step + 1);
        (
            x * GAIN + OFFSET as f32 + N as f32,
            x * std::f32::consts::PI,
            x * rate + answer!() + table[1],
            x + name.len() as f32 + maybe.unwrap_or(0.25) + f32::from(3u8),
        )
    }
    for device in devices() {
        let got = leaves::<10>(&Scalar::new(&device, 2.0)?, 3, &[0.0, 100.0], "four", None)?;
        assert_eq!(got, (14.0, std::f32::consts::TAU, 142.5, 9.25));
    }
    Ok(())
}

#[test]
fn a_leaf_sees_the_host_variables_of_the_body() -> Result<()> {
    #[fuse]
    fn digits(x: &Scalar<usize>, k: usize) -> usize {
        let k = k * 1000;
        let (captured, passed) = (format!("{k}").len(), k.to_string().len());
        x + 10 * captured + passed
    }
    for device in devices() {
        assert_eq!(digits(&Scalar::new(&device, 100)?, 7)?, 144);
    }
    Ok(())
}

#[test]
fn calls_run_once_in_source_order() -> Result<()> {
    fn note(log: &RefCell<Vec<i32>>, value: i32) -> i32 {
        log.borrow_mut().push(value);
        value
    }
    #[fuse]
    fn noted(x: &Vector<i32>, log: &RefCell<Vec<i32>>) -> Vector<i32> {
        let first = note(log, 1);
        let _unused: i32 = note(log, 2);
        let third = note(log, 3);
        x * third + note(log, 4) * first + first + note(log, 4) + note(log, third + 2)
    }
    for device in devices() {
        let log = RefCell::default();
        expect!(noted(&vector(&device, &[0, 1]), &log)? => [14, 17]);
        assert_eq!(log.take(), [1, 2, 3, 4, 4, 5]);
        expect!(noted(&vector(&device, &[]), &log)? => [0; 0]);
        assert_eq!(log.take(), [1, 2, 3, 4, 4, 5]);
    }
    Ok(())
}

#[test]
fn operators_on_host_scalars_belong_to_the_language() -> Result<()> {
    #[fuse]
    fn scalars(device: &Device, byte: u8, t: f64, k: i32, flag: bool) -> (u8, f64, i32, u8, bool, f64) {
        (byte + 200, sqrt(t) + t.powi(2) + sigmoid(t - 4.0), k / -1, t as u8 - 5, !flag || k > 0, max(t, 9.0))
    }
    for device in devices() {
        assert_eq!(scalars(&device, 100, 4.0, i32::MIN, true)?, (44, 18.5, i32::MIN, 255, false, 9.0));
    }
    Ok(())
}

#[test]
fn lengths_and_shapes_are_host_values() -> Result<()> {
    #[fuse]
    fn sizes(m: &Matrix<f32>) -> (usize, usize, usize, f32, Vector<f32>) {
        let turned = m.t()[1..];
        (
            m.len(),
            m.shape()[1],
            turned.shape()[0] * 10 + turned.len(),
            sum(m) / m.len() as f32,
            m[0][m.shape()[1] / 2..],
        )
    }
    for device in devices() {
        let m = Matrix::from_shape(&device, [2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
        expect!(sizes(&m)? => 6.0, 3.0, 24.0, 3.5, [2, 3]);
    }
    Ok(())
}

#[test]
fn every_element_type_goes_in_and_comes_back() -> Result<()> {
    #[fuse]
    fn echo(
        zero: &Scalar<u8>,
        floats: (f32, f64, f16, bf16),
        signed: (i32, i64),
        unsigned: &(u8, u32, u64, usize),
        flag: &bool,
    ) -> ((f32, f64, f16, bf16), (i32, i64), (u8, u32, u64, usize), bool) {
        let through = |x| if zero == 0 { x } else { x + x };
        let (a, b) = signed;
        (
            (through(floats.0), through(floats.1), through(floats.2), through(floats.3)),
            (through(a), through(b)),
            (through(unsigned.0), through(unsigned.1), through(unsigned.2), through(unsigned.3)),
            *flag & (zero == 0),
        )
    }
    let (floats, signed) = ((0.1, -1e300, f16::MAX, bf16::PI), (i32::MIN, i64::MIN + 1));
    let unsigned = (255, u32::MAX, u64::MAX - 1, usize::MAX);
    for device in devices() {
        assert_eq!(
            echo(&Scalar::new(&device, 0)?, floats, signed, &unsigned, &true)?,
            (floats, signed, unsigned, true)
        );
    }
    Ok(())
}

#[test]
fn each_result_is_an_array_of_its_own() -> Result<()> {
    #[fuse]
    fn copies(x: &Vector<f32>) -> (Vector<f32>, Vector<f32>, Scalar<f32>, f32, Scalar<i32>) {
        let total = sum(x);
        (x, x, total, total, 7)
    }
    #[fuse]
    fn nothing(_x: &Vector<f32>) {}
    for device in devices() {
        let x = vector(&device, &[1.0, 2.0]);
        let mut got = copies(&x)?;
        got.0.set(0, 9.0)?;
        nothing(&x)?;
        assert_eq!(got.2.device(), &device);
        expect!(got => [9, 2], [1, 2], 3.0, 3.0, 7.0);
        expect!(x => [1, 2]);
    }
    Ok(())
}

#[test]
fn threads_share_a_function_and_its_inputs() {
    #[fuse]
    fn scaled_sum(x: &Vector<i64>, k: i64) -> i64 {
        sum(x * k)
    }
    for device in devices() {
        let x = &vector(&device, &[1; 9000]);
        std::thread::scope(|scope| {
            for k in 0..4 {
                scope
                    .spawn(move || (0..5).for_each(|i| assert_eq!(scaled_sum(x, 10 * k + i), Ok(9000 * (10 * k + i)))));
            }
        });
    }
}
