//! A GPU divides a batch by one value through its reciprocal. The bits must still be those of `/`.

use crate::support::{devices, vector};
use gpu_fuse::{Float, Matrix, Vector, fuse};
use std::fmt::Debug;
use std::ops::Div;

#[fuse]
fn by_rows<T: Float>(x: &Matrix<T>, divisors: &Matrix<T>) -> Matrix<T> {
    // The reduction makes this a sweep over rows, in each of which the divisor stays the same.
    x / divisors.max_keepdim(1)
}

#[fuse]
fn by_scalar<T: Float>(x: &Vector<T>, divisor: T) -> Vector<T> {
    x / divisor
}

/// Endless well-mixed bits.
fn bits(mut state: u64) -> impl Iterator<Item = u64> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state ^ state >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

/// Divides each row of `dividends` by its divisor, and some also as vectors.
fn check<T: Float + Div<Output = T> + Debug>(dividends: &[T], divisors: &[T]) {
    let width = dividends.len() / divisors.len();
    let verify = |quotients: Vec<T>, first: usize| {
        for (k, got) in (first..).zip(quotients) {
            let (x, y) = (dividends[k], divisors[k / width]);
            // `Debug` tells the zeros apart, and makes all NaNs alike.
            assert_eq!(format!("{got:?}"), format!("{:?}", x / y), "{x:?} / {y:?}");
        }
    };
    for device in devices() {
        let x = Matrix::from_shape(&device, [divisors.len(), width], dividends).unwrap();
        let column = Matrix::from_shape(&device, [divisors.len(), 1], divisors).unwrap();
        verify(by_rows(&x, &column).unwrap().to_vec().unwrap(), 0);
        for row in (0..divisors.len()).step_by(divisors.len().div_ceil(64)) {
            let x = vector(&device, &dividends[row * width..][..width]);
            verify(by_scalar(&x, divisors[row]).unwrap().to_vec().unwrap(), row * width);
        }
    }
}

macro_rules! division_tests {
    ($($module:ident: $T:ident, $Bits:ident;)*) => {$(
        mod $module {
            use super::{bits, check};

            const FRACTION: $Bits = (1 << ($T::MANTISSA_DIGITS - 1)) - 1;

            /// From 1 to 2.
            fn significand(bits: u64) -> $T {
                $T::from_bits((1.0 as $T).to_bits() | (bits >> 11) as $Bits & FRACTION)
            }

            #[test]
            fn special_values() {
                let tiny = $T::from_bits(1);
                let sizes = [0.0, tiny, 3.0 * tiny, $T::MIN_POSITIVE, 1.0, 3.0, $T::MAX / 3.0, $T::MAX, $T::INFINITY];
                let values = Vec::from_iter(sizes.into_iter().flat_map(|x| [x, -x]).chain([$T::NAN]));
                // Each fills whole batches, so that no other's slow path covers for it.
                let row = Vec::from_iter(values.iter().flat_map(|&x| [x; 32]));
                check(&row.repeat(values.len()), &values);
            }

            #[test]
            fn every_range_of_exponents() {
                let exponents = $T::MIN_EXP - $T::MANTISSA_DIGITS as i32..$T::MAX_EXP;
                // Two factors, since one cannot reach the subnormal values.
                let scaled = |x: $T, k: i32| x * (2.0 as $T).powi(k / 2) * (2.0 as $T).powi(k - k / 2);
                let (mut random, mut dividends, mut divisors) = (bits(1).map(significand), Vec::new(), Vec::new());
                let mut pick = bits(2).map(|k| exponents.start + (k >> 33) as i32 % exponents.len() as i32);
                let edges = exponents.clone().filter(|k| k.abs() > $T::MAX_EXP - 80).step_by(2);
                for edge in edges {
                    // The dividend, the divisor and then the quotient are near an end of the range.
                    let other = pick.next().unwrap();
                    for (top, bottom) in [(edge, other), (other, edge), (edge + other / 8, other / 8), (edge, edge)] {
                        dividends.extend(random.by_ref().take(128).map(|x| scaled(x, top)));
                        divisors.push(-scaled(random.next().unwrap(), bottom));
                    }
                }
                check(&dividends, &divisors);
            }

            #[test]
            fn quotients_that_are_nearly_ties() {
                let (mut random, mut dividends) = (bits(3).map(significand), Vec::new());
                // The reciprocal is least exact where the divisor's bits are nearly all ones.
                let last = (0..32).map(|k| $T::from_bits((2.0 as $T).to_bits() - 1 - k));
                let divisors = Vec::from_iter(last.chain(random.by_ref().take(224)));
                for divisor in &divisors {
                    let halfway = |quotient: $T| quotient.mul_add(*divisor, divisor * $T::EPSILON / 2.0);
                    dividends.extend(random.by_ref().take(256).map(halfway));
                }
                check(&dividends, &divisors);
            }
        }
    )*};
}

division_tests! {
    single: f32, u32;
    double: f64, u64;
}
