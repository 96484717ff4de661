use crate::number::Real;
use crate::simd::testing::{noise, on_every_isa, uniform, written};
use std::mem::MaybeUninit;

struct Function<F> {
    name: &'static str,
    scalar: fn(F) -> F,
    block: fn(&[F], &mut [MaybeUninit<F>]),
    reference: fn(f64) -> f64,
    /// In ulp, as `docs/accuracy.md` states it.
    bound: f64,
}

fn sigmoid(x: f64) -> f64 {
    if x < -40.0 { libm::exp(x) } else { 1.0 / (1.0 + libm::exp(-x)) }
}

fn acosh(x: f64) -> f64 {
    if x < 0.0 { f64::NAN } else { libm::acosh(x) }
}

fn functions<F: Real>() -> Vec<Function<F>> {
    macro_rules! table {
        ($($name:ident $block:ident $exact:path, $bound:literal;)*) => {vec![$(
            Function { name: stringify!($name), scalar: F::$name, block: F::$block, reference: $exact, bound: $bound }
        ),*]};
    }
    table! {
        exp exp_block libm::exp, 1.0;
        exp2 exp2_block libm::exp2, 1.0;
        exp_m1 exp_m1_block libm::expm1, 1.5;
        ln ln_block libm::log, 1.5;
        log2 log2_block libm::log2, 1.5;
        log10 log10_block libm::log10, 1.5;
        ln_1p ln_1p_block libm::log1p, 1.5;
        sin sin_block libm::sin, 1.5;
        cos cos_block libm::cos, 1.5;
        tanh tanh_block libm::tanh, 1.5;
        erf erf_block libm::erf, 1.5;
        erfc erfc_block libm::erfc, 5.0;
        sigmoid sigmoid_block sigmoid, 2.0;
        cbrt cbrt_block f64::cbrt, 3.0;
        tan tan_block libm::tan, 3.0;
        asin asin_block libm::asin, 3.0;
        acos acos_block libm::acos, 3.0;
        atan atan_block libm::atan, 3.0;
        sinh sinh_block libm::sinh, 3.0;
        cosh cosh_block libm::cosh, 3.0;
        asinh asinh_block libm::asinh, 3.0;
        acosh acosh_block acosh, 3.0;
        atanh atanh_block libm::atanh, 3.0;
    }
}

/// The distance in units of the last place of `exact`. A wrong NaN, infinity or sign of zero is infinitely far.
fn ulps<F: Real>(got: F, exact: f64) -> f64 {
    let (got, rounded): (f64, f64) = (F::cast(got), F::cast(F::from_f64(exact)));
    if !got.is_finite() || !rounded.is_finite() || exact == 0.0 {
        let same = got.to_bits() == rounded.to_bits() || got.is_nan() && exact.is_nan();
        return if same { 0.0 } else { f64::INFINITY };
    }
    let binade = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits());
    let binade = binade.max(F::cast(F::literal(f32::MIN_POSITIVE, f64::MIN_POSITIVE)));
    (got - exact).abs() / (binade * F::cast::<f64>(F::literal(f32::EPSILON, f64::EPSILON)))
}

fn arguments<F: Real>() -> Vec<F> {
    let edges = [0.0, 0.625, 0.875, 1.0, 4.0, 6.0, 20.0, 88.72284, 103.97208, 128.0, 150.0, 709.782712893384, 1e5];
    let extremes =
        [745.1332191019411, 86.0, 707.0, 1024.0, 1075.0, 1e12, 1e-45, 5e-324, 1e-310, 3.4028234e38, f64::MAX];
    let special = edges.into_iter().chain(extremes).chain([f64::INFINITY, f64::NAN]).map(F::from_f64);
    let neighbours = special.flat_map(|x| [0, 1, u64::MAX].map(|step| F::from_word(F::to_word(x).wrapping_add(step))));
    let spread = [1.0, 7.0, 30.0, 160.0, 1100.0, 2e5, 2e12].into_iter().flat_map(|end| uniform(-end, end).take(3000));
    let right_angles = (1..3000).map(|k| f64::from(k * k / 100 + k) * std::f64::consts::FRAC_PI_2);
    let ordinary = spread.chain(right_angles).chain(uniform(0.9, 1.1).take(1000)).map(F::from_f64);
    neighbours.flat_map(|x| [x, F::neg(x)]).chain(ordinary).chain(noise().take(10_000).map(F::from_word)).collect()
}

/// `slack` is the error of the reference itself.
fn stays_within_bounds<F: Real>(slack: impl Fn(&str) -> f64) {
    let xs = arguments::<F>();
    on_every_isa(|isa| {
        for Function { name, scalar, block, reference, bound } in functions::<F>() {
            let bound = slack(name) + if isa.has_fma() { bound } else { bound.max(3.0) };
            // An odd length, so that every position in a vector and in the tail is met.
            for xs in xs.chunks(509) {
                for (&x, y) in xs.iter().zip(written(xs.len(), |out| block(xs, out))) {
                    let (alone, x) = (scalar(x), F::cast(x));
                    let error = ulps(y, reference(x));
                    assert!(error <= bound, "{name}({x:e}) is off by {error} ulp with {isa:?}");
                    assert!(F::to_word(alone) == F::to_word(y) || F::is_nan(alone) && F::is_nan(y), "{name}({x:e})");
                }
            }
            block(&[], &mut []);
        }
    });
}

#[test]
fn f32_stays_within_its_bounds() {
    stays_within_bounds::<f32>(|_| 0.0);
}

#[test]
fn f64_stays_within_its_bounds() {
    stays_within_bounds::<f64>(|name| if ["tanh", "erfc", "sigmoid"].contains(&name) { 2.0 } else { 1.0 });
}

#[test]
fn exact_results_are_exact() {
    on_every_isa(|_| {
        for n in -1074..1024 {
            let power = libm::scalbn(1.0, n);
            assert_eq!((Real::exp2(f64::from(n)), Real::log2(power)), (power, f64::from(n)));
        }
        for n in 0..=22 {
            assert_eq!(Real::log10(format!("1e{n}").parse::<f64>().unwrap()), f64::from(n));
            assert_eq!(Real::log10(format!("1e{n}").parse::<f32>().unwrap()), n as f32);
        }
        assert_eq!([Real::exp, Real::cos, Real::erfc, Real::sigmoid].map(|f| f(0f32)), [1.0, 1.0, 1.0, 0.5]);
        assert_eq!([Real::exp, Real::cos, Real::erfc, Real::sigmoid].map(|f| f(0f64)), [1.0, 1.0, 1.0, 0.5]);
        assert_eq!([Real::tanh, Real::erf, Real::sigmoid].map(|f| f(f32::INFINITY)), [1.0; 3]);
        assert_eq!([Real::tanh, Real::erf, Real::sigmoid].map(|f| f(f64::INFINITY)), [1.0; 3]);
    });
}

#[test]
fn two_arguments_keep_their_order() {
    let (xs, ys) = ([-3.0, -3.0, 0.0, -8.0, f32::NAN], [3.0, 2.0, 0.0, 1.0 / 3.0, 0.0]);
    assert_eq!(format!("{:?}", written(5, |out| f32::powf_block(&xs, &ys, out))), "[-27.0, 9.0, 1.0, NaN, 1.0]");
    assert_eq!(written(1, |out| f64::atan2_block(&[0.0], &[-1.0], out)), [std::f64::consts::PI]);
    assert_eq!((Real::powf(2.0, 3.0), Real::hypot(3.0, -4.0)), (8f32, 5f64));
}
