//! Operators and elementwise functions on `f32` and `f64`, at ordinary and special values.

use crate::support::{Number, Outputs, devices, noise, pairs, upload, vector};
use gpu_fuse::{Result, Vector, fuse};
// Rust has no `erf`, and its inverse hyperbolic functions lose accuracy at the ends of their ranges.
use libm::{acosh, asinh, atanh, erf, erfc};

fn sigmoid(x: f64) -> f64 {
    if x < 0.0 { x.exp() / (1.0 + x.exp()) } else { 1.0 / (1.0 + (-x).exp()) }
}

fn rsqrt(x: f64) -> f64 {
    x.sqrt().recip()
}

fn pow(x: f64, y: f64) -> f64 {
    x.powf(y)
}

/// Fuses the forms, each of which must be within its ulps, on the CPU and on CUDA, of the same form in `f64`.
macro_rules! within_ulps {
    ($T:ident, |$($x:ident),+| $($Out:ty: $form:expr, $ulps:expr;)+) => {{
        #[fuse]
        fn fused($($x: &Vector<$T>),+) -> ($(Vector<$Out>,)+) {
            ($($form,)+)
        }
        let reference = |$($x: f64),+| [$($form),+];
        for device in devices() {
            let (got, mut wrong) = (fused($(&vector(&device, &$x)),+).unwrap(), Vec::new());
            for (k, (form, [cpu, cuda])) in [$((stringify!($form), $ulps)),+].into_iter().enumerate() {
                let ulps = if device.is_cuda() { cuda } else { cpu };
                wrong.extend(got.list()[k].values().iter().enumerate().find_map(|(i, &got)| {
                    let want = reference($($x[i].to_f64()),+)[k];
                    let inputs = [$($x[i]),+];
                    (!is_within(got, want, ulps)).then(|| format!("`{form}` of {inputs:?}: {got:e} should be {want:e}"))
                }));
            }
            assert!(wrong.is_empty(), "{}", wrong.join("\n"));
        }
    }};
}

macro_rules! float_tests {
    ($module:ident, $T:ident) => {
        mod $module {
            use super::*;

            /// The special values, the edges of domains and of rounding, and each one's negative.
            fn special() -> Vec<$T> {
                let tiny = [0.0, $T::from_bits(1), $T::MIN_POSITIVE, 1e-20, 1e-4, 0.1, $T::next_down(0.5), 0.5];
                let middle = [$T::next_down(1.0), 1.0, $T::next_up(1.0), 1.5, 2.0, 2.5, 3.0, 7.3, 88.5, 100.0];
                let large = [709.5, 1e6 + 0.5, 1.0 / $T::EPSILON + 1.0, 1e20, $T::MAX, $T::INFINITY];
                [&tiny[..], &middle, &large].concat().into_iter().flat_map(|x| [x, -x]).chain([$T::NAN]).collect()
            }

            fn is_within(got: f64, want: f64, ulps: f64) -> bool {
                let rounded = want as $T;
                if !rounded.is_finite() || want == 0.0 {
                    return format!("{:?}", got as $T) == format!("{rounded:?}");
                }
                let below = rounded.abs().min($T::MAX.next_down());
                // An `f64` reference has an error of its own.
                let allowance = if size_of::<$T>() == 8 { 1.0 } else { 0.0 };
                // Infinity is one step past the largest number.
                let error = (got.clamp($T::MIN.to_f64(), $T::MAX.to_f64()) - want).abs();
                error / (below.next_up() - below).to_f64() + f64::from(got.is_infinite()) <= ulps + allowance
            }

            #[test]
            fn operators_give_the_bits_that_rust_gives() {
                let (x, y) = pairs(&special());
                like_rust! { |x: $T, y: $T|
                    $T: x + y;
                    $T: x - y;
                    $T: x * y;
                    $T: x / y;
                    $T: x % y;
                    $T: x / 3.0;
                    $T: x * y + x;
                    $T: x + 0.0;
                    $T: x * 0.0;
                    $T: 0.0 - x;
                    $T: x + y - y;
                    $T: x.mul_add(y, 0.1);
                    $T: x.rem_euclid(y);
                    $T: x.div_euclid(y);
                    $T: if y.is_nan() { x } else { x.copysign(y) };
                    // Which of two zeros is the larger is left open, so the sum drops the sign.
                    $T: x.min(y) + 0.0;
                    $T: x.max(y) + 0.0;
                    $T: minimum(x, y) + 0.0 => if x.is_nan() || y.is_nan() { $T::NAN } else { x.min(y) + 0.0 };
                    $T: maximum(x, y) + 0.0 => if x.is_nan() || y.is_nan() { $T::NAN } else { x.max(y) + 0.0 };
                    $T: if x < y { x } else if x > y { y } else { 7.0 };
                    bool: x < y;
                    bool: x <= y;
                    bool: x > y;
                    bool: x >= y;
                    bool: x == y;
                    bool: x != y;
                    bool: !(x < y) => x.partial_cmp(&y) != Some(std::cmp::Ordering::Less);
                }
            }

            #[test]
            fn exact_functions_give_the_bits_that_rust_gives() {
                let x = special();
                like_rust! { |x: $T|
                    $T: -x;
                    $T: x.abs();
                    $T: x.signum();
                    $T: x.floor();
                    $T: x.ceil();
                    $T: x.round();
                    $T: x.round_ties_even();
                    $T: x.trunc();
                    $T: x.fract();
                    $T: x.recip();
                    $T: x.sqrt();
                    $T: x.clamp(-1.5, 2.0);
                    $T: x.powi(0);
                    $T: x.powi(2) => x * x;
                    $T: x.powi(-1) => 1.0 / x;
                    bool: x.is_nan();
                    bool: x.is_finite();
                    bool: x.is_infinite();
                }
            }

            /// NVIDIA counts whole ulps from the correctly rounded result, which is itself up to half of one away.
            #[test]
            fn functions_of_one_argument_are_within_their_bounds() {
                let ordinary = noise(300, 1).into_iter().enumerate().map(|(i, x)| x * [0.249, 1.1, 6.3][i % 3]);
                let x = Vec::from_iter(special().into_iter().chain(ordinary.map(|x| x as $T)));
                within_ulps! { $T, |x|
                    $T: rsqrt(x), [2.0, 2.5];
                    $T: x.cbrt(), [3.0, 3.5];
                    $T: x.exp(), [2.0, 2.5];
                    $T: x.exp2(), [2.0, 2.5];
                    $T: x.exp_m1(), [1.5, 1.5];
                    $T: x.ln(), [1.5, 1.5];
                    $T: x.log2(), [1.5, 1.5];
                    $T: x.log10(), [2.0, 2.5];
                    $T: x.ln_1p(), [1.5, 1.5];
                    $T: x.powi(5), [4.0, 4.0];
                    $T: x.sin(), [2.0, 2.5];
                    $T: x.cos(), [2.0, 2.5];
                    $T: x.tan(), [4.0, 4.5];
                    $T: x.asin(), [3.0, 3.5];
                    $T: x.acos(), [3.0, 3.5];
                    $T: x.atan(), [3.0, 3.5];
                    $T: x.sinh(), [3.0, 3.5];
                    $T: x.cosh(), [3.0, 3.5];
                    $T: x.tanh(), [2.0, 2.5];
                    $T: asinh(x), [3.0, 3.5];
                    $T: acosh(x), [4.0, 4.5];
                    $T: atanh(x), [3.0, 3.5];
                    $T: erf(x), [2.0, 2.5];
                    $T: erfc(x), [5.0, 5.5];
                    $T: sigmoid(x), [4.0, 6.0];
                }
            }

            #[test]
            fn functions_of_two_arguments_are_within_their_bounds() {
                let (x, y) = pairs(&special());
                within_ulps! { $T, |x, y|
                    $T: x.powf(y), [4.0, 4.5];
                    $T: pow(x, y), [4.0, 4.5];
                    $T: x.hypot(y), [3.0, 3.5];
                    $T: x.atan2(y), [3.0, 3.5];
                }
            }
        }
    };
}

float_tests!(single, f32);
float_tests!(double, f64);

#[test]
fn masks_combine_as_bools_do() {
    let (p, q) = pairs(&[false, true]);
    like_rust! { |p: bool, q: bool|
        bool: !p;
        bool: p & q;
        bool: p | q;
        bool: p ^ q;
        bool: p && q;
        bool: p || q;
        bool: p == q;
        bool: p != q;
        bool: p < q => !p & q;
        bool: p >= q;
        bool: if p { q } else { !q };
    }
}

#[test]
fn functions_methods_and_references_read_the_same() -> Result<()> {
    #[fuse]
    fn forms(x: &Vector<f64>, k: &Vector<i32>) -> (Vector<f64>, Vector<f64>, Vector<f64>, Vector<f64>) {
        (max(abs(x), 1.0) + x.abs().max(1.0), &x + *x + (&x).abs(), clamp(x, -abs(x) / 2.0, 1.0), powi(x, k))
    }
    let (x, k) = (noise(37, 1), noise(37, 2).round());
    let clamped = x.mapv(|x| x.clamp(-x.abs() / 2.0, 1.0));
    let powers = ndarray::Zip::from(&x).and(&k).map_collect(|x, &k| x.powf(k));
    for device in devices() {
        let got = forms(&upload(&device, &x), &upload(&device, &k))?;
        expect!(got => x.mapv(|x| 2.0 * x.abs().max(1.0)), &x * 2.0 + x.abs(), clamped, powers; 1e-15);
    }
    Ok(())
}
