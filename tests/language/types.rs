//! Casts, half precision, literals and generic functions.

use crate::support::{MANY, Number, devices, each, noise, upload, vector};
use gpu_fuse::{Device, Float, Matrix, Result, Scalar, Vector, bf16, f16, fuse};
use ndarray::Axis;

/// Rounds to `digits` bits, ties to even, with steps no finer than 2^`finest`.
fn round_float(x: f64, digits: i32, finest: i32) -> f64 {
    let step = libm::ldexp(1.0, (libm::frexp(x).1 - digits).max(finest));
    (x / step).round_ties_even() * step
}

/// The same for an integer, which may be too long for an `f64` to hold.
fn round_integer(x: i128, digits: i32) -> f64 {
    let step = 1 << (128 - x.abs().leading_zeros() as i32 - digits).max(0);
    let (steps, rest) = (x.div_euclid(step), x.rem_euclid(step));
    ((steps + i128::from(2 * rest > step || 2 * rest == step && steps % 2 != 0)) * step) as f64
}

fn floats() -> Vec<f64> {
    let ties = [8, 11, 24].map(|digits| 1.0 + 0.5f64.powi(digits));
    let edges = [8, 16, 31, 32, 63, 64].map(|bits| 2f64.powi(bits));
    let others = [0.0, 1e-320, 1e-40, 3e-8, 1e-6, 0.9, 2.5, 2.9, 65504.0, 65520.0, 3e9, 1e39, f64::INFINITY, f64::NAN];
    let around = ties.into_iter().chain(edges).flat_map(|x| [x - 1.0, x.next_down(), x, x.next_up()]);
    around.chain(others).flat_map(|x| [x, -x]).collect()
}

fn integers() -> Vec<i128> {
    let edges = [0, 7, 8, 11, 16, 24, 31, 32, 53, 63].map(|bits| 1 << bits);
    let ties = [(30, 8), (30, 24), (60, 8), (60, 24), (60, 53)].map(|(top, digits)| (1 << top) + (1 << (top - digits)));
    edges.into_iter().chain(ties).chain([65520]).flat_map(|x| [x - 1, x, x + 1, -x, -x - 1]).collect()
}

/// `$wide` is the value of `$x` in a type that holds it exactly, and that Rust casts to all but the half types.
macro_rules! casts {
    ($($($test:ident: $T:ident),+ = $values:expr, |$x:ident| $wide:expr, $f16:expr, $bf16:expr;)+) => {$($(
        #[test]
        fn $test() {
            type T = $T;
            let $x: Vec<T> = $values;
            like_rust! { |$x: $T|
                f32: $x as f32 => $wide as f32;
                f64: $x as f64 => $wide as f64;
                i32: $x as i32 => $wide as i32;
                i64: $x as i64 => $wide as i64;
                u8: $x as u8 => $wide as u8;
                u32: $x as u32 => $wide as u32;
                u64: $x as u64 => $wide as u64;
                usize: $x as usize => $wide as usize;
                f16: $x as f16 => f16::from_f64($f16);
                bf16: $x as bf16 => bf16::from_f64($bf16);
            }
        }
    )+)+};
}

mod casts {
    use super::*;

    casts! {
        from_f32: f32, from_f64: f64, from_f16: f16, from_bf16: bf16 =
            floats().into_iter().map(<T as Number>::from_f64).collect(),
            |x| x.to_f64(), round_float(x.to_f64(), 11, -24), round_float(x.to_f64(), 8, -133);
        from_i32: i32, from_i64: i64, from_u8: u8, from_u32: u32, from_u64: u64, from_usize: usize =
            integers().into_iter().map(|x| x as T).collect(),
            |x| x as i128, round_integer(x as i128, 11), round_integer(x as i128, 8);
        from_bool: bool = vec![false, true], |x| i128::from(x), x.to_f64(), x.to_f64();
    }
}

#[test]
fn half_precision_rounds_only_at_stores_and_casts() -> Result<()> {
    #[fuse]
    fn rounding<T: Float>(x: &Vector<T>, step: f64) -> (Vector<T>, Vector<T>, Vector<f32>, Vector<f32>, Vector<T>) {
        let local = x + 4096.0;
        let rounded = (x as f32 + 4096.0) as T;
        (local - 4096.0, rounded - 4096.0, (x * 0.1) as f32, (x * step as T) as f32, x * 1e30 / 1e30)
    }
    #[fuse]
    fn stored(x: &mut Vector<f16>) -> Vector<f16> {
        *x += 4096.0;
        x - 4096.0
    }
    fn check<T: Float + Number>(device: &Device, rounded: [f64; 2]) -> Result<()> {
        let (x, tenths) = ([1.0, 3.0], [0.1f32, 3.0 * 0.1]);
        expect!(rounding(&vector(device, &x.map(T::from_f64)), 0.1)? => x, rounded, tenths, tenths, x);
        Ok(())
    }
    for device in devices() {
        check::<f16>(&device, [0.0, 4.0])?;
        check::<bf16>(&device, [0.0, 0.0])?;
        let mut x = vector(&device, &[1.0, 3.0].map(f16::from_f32));
        expect!((stored(&mut x)?, x) => [0, 4], [4096, 4100]);
    }
    Ok(())
}

#[test]
fn one_generic_function_serves_every_float() -> Result<()> {
    #[fuse]
    fn normalise<T>(x: &Matrix<T>, gain: T, shift: &Scalar<T>) -> (Matrix<T>, T)
    where
        T: Float,
    {
        (x * rsqrt((x * x).mean_keepdim(-1) + 1e-5) * gain + shift, max(x) / x.shape()[0] as T)
    }
    fn check<T: Float + Number + crate::support::Output>(device: &Device, tolerance: f64) -> Result<()> {
        let x = noise([5, 33], 1).mapv(|x| T::from_f64(x).to_f64());
        let scale = ((&x * &x).mean_axis(Axis(1)).unwrap() + 1e-5).sqrt().insert_axis(Axis(1));
        let got = normalise(&upload(device, &x), T::from_f64(1.5), &Scalar::new(device, T::from_f64(0.25))?)?;
        expect!(got => &x / &scale * 1.5 + 0.25, x.fold(f64::MIN, |a, &b| a.max(b)) / 5.0; tolerance);
        Ok(())
    }
    for device in devices() {
        check::<f64>(&device, 1e-15)?;
        check::<f32>(&device, 1e-6)?;
        check::<f16>(&device, 4.9e-4)?;
        check::<bf16>(&device, 4e-3)?;
    }
    Ok(())
}

#[test]
fn elements_of_different_widths_share_a_sweep() -> Result<()> {
    #[fuse]
    fn mixed(a: &Vector<u8>, b: &Vector<bf16>, c: &Vector<f64>, keep: &Vector<bool>) -> (Vector<f64>, Vector<u8>) {
        (if keep { a as f64 + b as f64 } else { c }, a + keep as u8)
    }
    for device in devices() {
        for n in each([1, 17, MANY]) {
            let (a, b, c) = ((noise(n, 1).abs() * 60.0).floor(), noise(n, 2).round(), noise(n, 3));
            let keep = noise(n, 4).mapv(|x| f64::from(x > 0.0));
            let got = mixed(&upload(&device, &a), &upload(&device, &b), &upload(&device, &c), &upload(&device, &keep))?;
            expect!(got => (&a + &b) * &keep + &c * (1.0 - &keep), &a + &keep);
        }
    }
    Ok(())
}

#[test]
fn literals_take_the_type_that_they_meet() -> Result<()> {
    #[fuse]
    fn literals(x: &Vector<u64>) -> (u64, i64, f64, i64, f32, u8, i32) {
        let (float, integer) = (0.1, 2_147_483_647);
        let byte: u8 = 0xf0;
        (
            x[0] + 18_446_744_073_709_551_614,
            -9_223_372_036_854_775_808 + x[0] as i64,
            (float * 3.0) as f64,
            (integer + 1) as i64,
            1e-3f32 + 2f32,
            byte + 0b1_0001,
            7 / 2 + -7 % 4,
        )
    }
    for device in devices() {
        let want = (u64::MAX, i64::MIN + 1, 0.1 * 3.0, i32::MIN.into(), 1e-3 + 2.0, 1, 0);
        assert_eq!(literals(&vector(&device, &[1]))?, want);
    }
    Ok(())
}
