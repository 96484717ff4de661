//! Running sums: their order, their accuracy and their special values.

use crate::support::{Host, LAYOUTS, Laid, MANY, Number, devices, each, noise, upload, vector};
use gpu_fuse::{Device, Float, Result, Vector, bf16, fuse};
use ndarray::{Axis, arr1};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

/// Long enough for the CPU's threads, and for many blocks on CUDA.
const LONG: usize = 150_001;
const EDGES: [usize; 13] = [0, 1, 2, 15, 16, 17, 255, 256, 257, 4095, 4096, 4097, MANY];

#[fuse]
fn running<T: Float>(x: &Vector<T>) -> Vector<T> {
    cumsum(x)
}

/// The terms as `T` holds them, and their running sums.
fn scanned<T: Float + Number>(device: &Device, terms: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let terms = Vec::from_iter(terms.iter().map(|&x| <T as Number>::from_f64(x)));
    let sums = running(&vector(device, &terms)).unwrap().to_vec().unwrap();
    [terms, sums].map(|all| all.into_iter().map(Number::to_f64).collect()).into()
}

/// Only for terms whose sums are exact.
fn exact_sums(x: &Host<1>) -> Host<1> {
    let mut sums = x.clone();
    sums.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
    sums
}

/// Values from 0 to 1 that use every bit, so that their sums round.
fn fractions(len: usize, seed: u64) -> impl Iterator<Item = f64> {
    let mix = |x: u64, _| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..len as u64).map(move |k| (0..3).fold(seed << 32 | k, mix) as f64 / 2f64.powi(64))
}

/// Half are zeros. The rest span 60 binades, so that some dominate a sum and others vanish in it.
fn weights(len: usize, seed: u64) -> Vec<f64> {
    let weight = |(x, kind): (f64, f64)| if kind < 0.5 { 0.0 } else { x * 2f64.powi((120.0 * kind) as i32 - 110) };
    fractions(len, seed).zip(fractions(len, seed + 1)).map(weight).collect()
}

/// As [`weights`], with either sign.
fn signed(len: usize, seed: u64) -> Vec<f64> {
    weights(len, seed).into_iter().zip(noise(len, seed)).map(|(x, sign)| x.copysign(sign)).collect()
}

#[track_caller]
fn expect_order<T: Float + Number>(device: &Device, terms: &[f64]) {
    let (terms, sums) = scanned::<T>(device, terms);
    for i in 1..terms.len() {
        let (term, before, sum) = (terms[i], sums[i - 1], sums[i]);
        let is_in_order = if term == 0.0 { sum == before } else { term < 0.0 || sum >= before };
        assert!(is_in_order, "{}, element {i}: {term:?} takes {before:?} to {sum:?}", std::any::type_name::<T>());
    }
}

#[test]
fn a_last_zero_repeats_the_sum() {
    for device in devices() {
        let (_, sums) = scanned::<f32>(&device, &[0.8, 0.5, 0.9, 0.0]);
        assert_eq!(sums[2], sums[3]);
    }
}

#[test]
fn sums_of_weights_never_fall() {
    for terms in each([100_000, 1_000_003]).map(|len| weights(len, 6)) {
        for device in devices() {
            expect_order::<f32>(&device, &terms);
            expect_order::<f64>(&device, &terms);
            expect_order::<bf16>(&device, &terms);
        }
    }
}

#[test]
fn only_a_negative_term_lowers_a_sum() {
    let terms = signed(LONG, 3);
    for device in devices() {
        expect_order::<f32>(&device, &terms);
        expect_order::<f64>(&device, &terms);
        expect_order::<bf16>(&device, &terms);
    }
}

#[test]
fn tiny_terms_keep_the_order() {
    // Each tiny term is lost beside a 1, though a few together are not. The sum keeps returning to near 0, where
    // any difference between two orders of addition shows.
    let terms = |epsilon: f64| {
        let term = |(k, x): (usize, f64)| match k % 200 {
            3 => 1.0,
            150 => -1.0,
            _ => (x - 0.5).max(0.0) * epsilon,
        };
        Vec::from_iter(fractions(LONG, 5).enumerate().map(term))
    };
    for device in devices() {
        expect_order::<f32>(&device, &terms(f32::EPSILON.into()));
        expect_order::<f64>(&device, &terms(f64::EPSILON));
    }
}

/// Checks against sums in 128-bit fixed point, to within `tolerance` of the sum of the magnitudes.
#[track_caller]
fn expect_accuracy<T: Float + Number>(device: &Device, terms: &[f64], tolerance: f64) {
    let fixed = |x: f64| (x * 2f64.powi(100)) as i128;
    let (terms, sums) = scanned::<T>(device, terms);
    let (mut want, mut magnitude) = (0, 0);
    for (i, (&term, &sum)) in terms.iter().zip(&sums).enumerate() {
        (want, magnitude) = (want + fixed(term), magnitude + fixed(term).abs());
        // The reference cuts off less than one unit of each term.
        let (error, allowed) = ((fixed(sum) - want).abs() as f64, tolerance * magnitude as f64 + (i + 2) as f64);
        assert!(error <= allowed, "element {i}: {sum:?} should be {:?}", want as f64 / 2f64.powi(100));
    }
}

#[test]
fn errors_do_not_grow_with_the_length() {
    // Equal terms round the same way again and again.
    for terms in [vec![0.1; 2 * LONG], weights(LONG, 7), signed(LONG, 9)] {
        for device in devices() {
            expect_accuracy::<f32>(&device, &terms, 4.0 * f64::from(f32::EPSILON));
            expect_accuracy::<f64>(&device, &terms, 4.0 * f64::EPSILON);
        }
    }
    for device in devices() {
        expect_accuracy::<bf16>(&device, &weights(MANY, 7), bf16::EPSILON.into());
    }
}

#[test]
fn infinities_and_nan_reach_every_later_sum() -> Result<()> {
    let specials = [[INF, INF], [-INF, 1.0], [INF, -INF], [NAN, INF]];
    let short = [(3, [0, 1]), (MANY, [255, 4096])].into_iter().flat_map(|case| specials.map(|values| (case, values)));
    for ((len, places), values) in each(short.chain([((LONG, [20_000, 120_000]), [INF, -INF])])) {
        let mut x = noise(len, 1);
        [x[places[0]], x[places[1]]] = values;
        for device in devices() {
            expect!(running::<f32>(&upload(&device, &x))? => exact_sums(&x));
            expect!(running::<f64>(&upload(&device, &x))? => exact_sums(&x));
        }
    }
    Ok(())
}

#[test]
fn a_sum_that_overflows_stays_infinite() {
    for device in devices() {
        assert_eq!(scanned::<f32>(&device, &[f32::MAX.into(); 300]).1[1..], [INF; 299]);
        assert_eq!(scanned::<f64>(&device, &[f64::MAX; 300]).1[1..], [INF; 299]);
    }
}

#[test]
fn every_length() -> Result<()> {
    for x in each(EDGES).map(|len| noise(len, 2)) {
        for device in devices() {
            expect!(running::<f32>(&upload(&device, &x))? => exact_sums(&x));
            expect!(running::<f64>(&upload(&device, &x))? => exact_sums(&x));
        }
    }
    Ok(())
}

#[test]
fn every_layout() -> Result<()> {
    #[fuse]
    fn store(x: &Vector<f32>, y: &mut Vector<f32>) {
        *y = cumsum(x);
    }
    let x = noise(MANY, 3);
    for layout in each(LAYOUTS) {
        for device in devices() {
            let laid = Laid::<f32, 1>::new(&device, &x, layout);
            expect!(running(&laid.view())? => exact_sums(&x));
            let mut y = Laid::new(&device, &x, layout);
            store(&laid.view(), &mut y.view_mut())?;
            y.expect(&exact_sums(&x));
        }
    }
    Ok(())
}

#[test]
fn integers_wrap() -> Result<()> {
    macro_rules! check {
        ($($T:ty),+) => {$({
            #[fuse]
            fn wrapping(x: &Vector<$T>) -> Vector<$T> {
                cumsum(x)
            }
            for len in each([1, 257, 4097, LONG]) {
                let x = Vec::from_iter((1..=len as u64).map(|k| (k.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ k >> 3) as $T));
                let mut want = x.clone();
                (1..len).for_each(|i| want[i] = want[i].wrapping_add(want[i - 1]));
                for device in devices() {
                    let got = wrapping(&vector(&device, &x))?.to_vec()?;
                    assert_eq!((0..len).find(|&i| got[i] != want[i]), None, "the first wrong {}", stringify!($T));
                }
            }
        })+};
    }
    check!(u8, i32, u64);
    Ok(())
}

#[test]
fn within_expressions_and_reductions() -> Result<()> {
    #[fuse]
    fn uses(x: &Vector<f64>) -> (Vector<f64>, f64, f64, usize) {
        let sums = cumsum(abs(x) * 2.0);
        (sums - x + 1.0, sum(sums), max(cumsum(x)), count_true(sums < 1000.0))
    }
    for x in each([257, LONG]).map(|len| noise(len, 4)) {
        let sums = exact_sums(&(x.abs() * 2.0));
        let (most, below) = (exact_sums(&x).fold(-INF, |a, &b| a.max(b)), sums.mapv(|sum| f64::from(sum < 1000.0)));
        for device in devices() {
            expect!(uses(&upload(&device, &x))? => &sums - &x + 1.0, sums.sum(), most, below.sum());
        }
    }
    Ok(())
}

#[test]
fn of_running_sums() -> Result<()> {
    #[fuse]
    fn twice(x: &Vector<f64>) -> Vector<f64> {
        cumsum(cumsum(x))
    }
    let x = noise(MANY, 5);
    for device in devices() {
        expect!(twice(&upload(&device, &x))? => exact_sums(&exact_sums(&x)));
        expect!(twice(&vector(&device, &[1.0; 4]))? => arr1(&[1.0, 3.0, 6.0, 10.0]));
    }
    Ok(())
}
