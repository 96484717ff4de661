use super::scan::Scan;
use super::*;
use crate::number::Real;
use crate::simd::testing::{noise, on_every_isa, uniform, written};
use std::fmt::Debug;
use std::mem::MaybeUninit;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// The result by every route: pushes, blocks, merges and lanes, with every instruction set.
fn routes<R: Reducer>(xs: &[R::In]) -> Vec<R::Out> {
    let positions: Vec<usize> = (0..xs.len()).collect();
    let mut results = Vec::new();
    on_every_isa(|_| {
        let width = if xs.len() < 2000 { 75 } else { 1 };
        let mut room = vec![MaybeUninit::<R>::uninit(); width];
        let (mut pushed, mut lanes) = (R::new(), LaneReducer::new(&mut room));
        for (position, &x) in xs.iter().enumerate() {
            pushed.push(x, position);
            lanes.push(&[x; 75][..width], position);
        }
        results.push(pushed.finish());
        let across = written(width, |out| lanes.finish(out));
        results.extend([across[0], across[width - 1]]);
        for size in [1, 45, 1024] {
            let (mut extended, mut merged) = (R::new(), R::new());
            for (xs, positions) in xs.chunks(size).zip(positions.chunks(size)) {
                extended.extend(xs, positions);
                extended.extend(&[], &[]);
                let mut part = R::new();
                part.extend(xs, positions);
                merged.merge(part);
                merged.merge(R::new());
            }
            results.extend([extended.finish(), merged.finish()]);
        }
    });
    results
}

#[track_caller]
fn exactly<R: Reducer<Out: Debug>>(xs: &[R::In], expected: R::Out) {
    for (route, result) in routes::<R>(xs).into_iter().enumerate() {
        assert_eq!(format!("{result:?}"), format!("{expected:?}"), "route {route}");
    }
}

/// Within the pairwise bound for 2^16 elements, however long `xs` is.
#[track_caller]
fn closely<V: Real, R: Reducer<In = V, Out = V>>(xs: &[f64], expected: f64) {
    let tolerance = 8.0 * V::cast::<f64>(V::literal(f32::EPSILON, f64::EPSILON)) * expected.abs();
    let xs: Vec<V> = xs.iter().map(|&x| V::from_f64(x)).collect();
    for (route, result) in routes::<R>(&xs).into_iter().map(V::cast::<f64>).enumerate() {
        let same = result.to_bits() == expected.to_bits() || result.is_nan() && expected.is_nan();
        let near = expected.is_normal() && (result - expected).abs() <= tolerance;
        assert!(same || near, "route {route} gave {result:e}, not {expected:e}");
    }
}

macro_rules! both {
    ($reducer:ident, $xs:expr, $expected:expr) => {{
        closely::<f32, $reducer<f32>>(&$xs, $expected);
        closely::<f64, $reducer<f64>>(&$xs, $expected);
    }};
}

/// `xs` with each element far from the next.
fn scattered(xs: &[f64], filler: f64) -> Vec<f64> {
    xs.iter().flat_map(|&x| [filler; 600].into_iter().chain([x])).collect()
}

#[test]
fn nothing_gives_the_identity() {
    both!(Sum, [], 0.0);
    both!(Prod, [], 1.0);
    both!(Min, [], INF);
    both!(Max, [], -INF);
    both!(Norm, [], 0.0);
    both!(SumExp, [], 0.0);
    both!(Deviation, [], 0.0);
    exactly::<ArgMax<f32>>(&[], 0);
    exactly::<Min<bool>>(&[], true);
}

#[test]
fn every_length_counts_each_element_once() {
    for len in (1..140).chain([1023, 1024, 1025]) {
        let xs: Vec<f32> = (1..=len).map(|k| k as f32).collect();
        let total = (len * (len + 1) / 2) as f32;
        exactly::<Sum<f32>>(&xs, total);
        exactly::<ArgMax<f32>>(&xs, len - 1);
        exactly::<Min<f32>>(&xs, 1.0);
        closely::<f32, Deviation<f32>>(&Vec::from_iter((0..len).map(|k| k as f64)), (len.pow(3) - len) as f64 / 12.0);
        closely::<f32, SumExp<f32>>(&vec![-3.0; len], len as f64);
    }
}

#[test]
fn integers_wrap() {
    let xs: Vec<i32> = noise().take(1000).map(|bits| bits as i32 | 1).collect();
    exactly::<Sum<i32>>(&xs, xs.iter().fold(0, |a, &b| a.wrapping_add(b)));
    exactly::<Prod<i32>>(&xs, xs.iter().fold(1, |a, &b| a.wrapping_mul(b)));
    exactly::<Min<i32>>(&xs, *xs.iter().min().unwrap());
    exactly::<Sum<u8>>(&[200; 1001], (200 * 1001 % 256) as u8);
    exactly::<Max<bool>>(&[false, true, false], true);
    assert_eq!(written(2, |out| u8::scan_block(Carry::default(), &mut Sum::new(), &[200, 100], out)), [200, 44]);
}

#[test]
fn sums_do_not_drift() {
    both!(Sum, vec![0.1; 200_000], 20_000.0);
    both!(Norm, vec![0.1; 250_000], 50.0);
    let (mut single, mut double) = (Sum::new(), Sum::new());
    for block in 1..=2000 {
        let count = f64::from(block * 500);
        let last = written(500, |out| f32::scan_block(Carry::default(), &mut single, &[0.1; 500], out))[499];
        assert_eq!(last, (count * f64::from(0.1f32)) as f32);
        let last = written(500, |out| f64::scan_block(Carry::default(), &mut double, &[0.1; 500], out))[499];
        assert_eq!(last, count * 0.1);
    }
}

#[test]
fn a_chunk_begins_at_the_last_result_of_the_one_before() {
    fn check<V: ReducibleReal + Debug>() {
        let terms = uniform(-1.0, 1.0).zip(noise()).map(|(x, bits)| x * 2f64.powi((bits % 61) as i32));
        let xs: Vec<V> = terms.take(20_000).map(V::from_f64).collect();
        let mut start = Carry::default();
        for chunk in xs.chunks(100) {
            let (mut scanned, mut skipped) = (Sum::new(), Sum::new());
            let mut last = V::default();
            for block in chunk.chunks(37) {
                last = written(block.len(), |out| V::scan_block(start, &mut scanned, block, out))[block.len() - 1];
                V::skip_block(&mut skipped, block);
            }
            assert_eq!(scanned.total(), skipped.total());
            start.pass(skipped);
            assert_eq!(written(1, |out| V::scan_block(start, &mut Sum::new(), &[V::default()], out)), [last]);
        }
    }
    on_every_isa(|_| {
        check::<f32>();
        check::<f64>();
    });
}

#[test]
fn sums_have_the_same_bits_on_every_instruction_set() {
    let xs: Vec<f32> = uniform(-1.0, 1.0).take(509).map(|x| x as f32).collect();
    let (expected, ends) = (order::block_result::<Sum<f32>>(&xs), [3, 16, 16, 50, 400, 509]);
    let runs = run_sums(&xs, &ends, false);
    on_every_isa(|_| {
        assert_eq!(order::block_result::<Sum<f32>>(&xs), expected);
        assert_eq!(run_sums(&xs, &ends, false), runs);
    });
}

impl Offsets for &[usize] {
    fn count(self) -> usize {
        self.len()
    }

    fn at(self, index: usize) -> usize {
        self[index]
    }

    fn skip(self, skipped: usize) -> Self {
        &self[skipped..]
    }
}

/// The sums of those runs that `sum_runs` takes.
fn run_sums<V: ReducibleNumber>(xs: &[V], ends: &[usize], is_regular: bool) -> Vec<V> {
    let mut taken = (0, 0);
    let mut sums = written(ends.len(), |out| taken = sum_runs(xs, ends, 0, is_regular, out));
    sums.truncate(taken.0);
    assert_eq!(taken.1, ends[..taken.0].last().copied().unwrap_or(0));
    sums
}

#[test]
fn runs_of_any_lengths_are_summed_apart() {
    let repeated = (0..12).flat_map(|len| [len; 20]).collect();
    let random = |most: u64| noise().take(150).map(|bits| (bits % most) as usize).collect::<Vec<_>>();
    for lens in [repeated, random(4), random(18), random(70), vec![255, 256, 257, 32, 1100, 0, 16, 1]] {
        let ends = Vec::from_iter(lens.iter().scan(0, |end, len| Some(*end + len).inspect(|&next| *end = next)));
        let mut xs = Vec::from_iter(noise().take(ends[ends.len() - 1]).map(|bits| (bits >> 56) as f32));
        // What lies beside a run must not reach it, even times zero.
        xs.iter_mut().step_by(97).for_each(|x| *x = f32::INFINITY);
        // The values may stop within a run.
        for xs in [&xs[..], &xs[..xs.len() / 2]] {
            let whole = ends.iter().zip(&lens).take_while(|(end, _)| **end <= xs.len());
            let expected = Vec::from_iter(whole.map(|(&end, len)| xs[end - len..end].iter().sum::<f32>()));
            on_every_isa(|_| [true, false].iter().for_each(|&it| assert_eq!(run_sums(xs, &ends, it), expected)));
        }
    }
}

#[test]
fn runs_begin_at_plus_zero() {
    for is_regular in [true, false] {
        assert!(run_sums(&[-0f32; 100], &[3, 19, 51], is_regular).iter().all(|sum| sum.to_bits() == 0));
    }
}

#[test]
fn runs_stop_at_an_end_that_goes_back() {
    for is_regular in [true, false] {
        assert_eq!(run_sums(&[1u8; 100], &[2, 4, 3, 6], is_regular), [2, 2]);
        assert_eq!(run_sums(&[1u8; 100], &[2, usize::MAX, 6], is_regular), [2]);
    }
}

#[test]
fn only_short_lengths_that_repeat_are_regular() {
    assert!(is_regular(|run| 5 * run - usize::from(run > 0), 100));
    assert!(!is_regular(|run| 27 * run, 100));
    assert!(!is_regular(|run| 3 * run + run % 2, 100));
}

#[test]
fn infinities_and_nan_propagate() {
    for (xs, sum, norm, max) in [
        ([1.0, INF, 2.0], INF, INF, INF),
        ([-INF, 1.0, 2.0], -INF, INF, 2.0),
        ([INF, 1.0, -INF], NAN, INF, INF),
        ([1.0, NAN, INF], NAN, NAN, NAN),
        ([1.0, 2.0, -INF], -INF, INF, 2.0),
    ] {
        for xs in [xs.to_vec(), scattered(&xs, 0.0)] {
            both!(Sum, xs, sum);
            both!(Norm, xs, norm);
            both!(Max, xs, max);
            both!(Deviation, xs, NAN);
        }
    }
}

#[test]
fn the_first_nan_or_extreme_wins() {
    for xs in [vec![2.0, NAN, 9.0, NAN], scattered(&[2.0, NAN, 9.0, NAN], 0.0)] {
        both!(Min, xs, NAN);
        exactly::<ArgMax<f64>>(&xs, xs.len() / 2 - 1);
        exactly::<ArgMin<f64>>(&xs, xs.len() / 2 - 1);
    }
    exactly::<ArgMax<f64>>(&[-INF, -INF], 0);
    exactly::<ArgMin<f32>>(&[1.0, 0.0, -0.0], 1);
    let ties: Vec<u8> = (0..5000).map(|k| u8::from(k == 37 || k == 4100)).collect();
    exactly::<ArgMax<u8>>(&ties, 37);
    exactly::<ArgMin<i32>>(&[3, -7, 2, -7], 1);

    let mut transposed = ArgMax::<f32>::new();
    transposed.extend(&[1.0, 1.0, 0.0], &[9, 7, 0]);
    assert_eq!(transposed.finish(), 7);
    transposed.extend(&[1.0, 1.0], &[8, 4]);
    assert_eq!(transposed.finish(), 4);
}

#[test]
fn lanes_are_independent() {
    on_every_isa(|_| {
        let mut room = [MaybeUninit::<Deviation<f64>>::uninit(); 101];
        let mut lanes = LaneReducer::new(&mut room);
        for row in 0..3 {
            lanes.push(&Vec::from_iter((0..101).map(|k| f64::from(k * row))), 0);
        }
        assert_eq!(written(101, |out| lanes.finish(out)), Vec::from_iter((0..101).map(|k| f64::from(2 * k * k))));
    });
}

#[test]
fn norms_stay_in_range() {
    for exponent in (-36..37).step_by(3) {
        let unit = 10f64.powi(exponent);
        closely::<f32, Norm<f32>>(&scattered(&[3.0 * unit, -4.0 * unit], 0.0), 5.0 * unit);
    }
    // Either side of each change of scale, and across it.
    for exponent in [-1074, -600, -453, -452, -451, -450, 0, 446, 447, 448, 449, 600, 1020] {
        let unit = libm::scalbn(1.0, exponent);
        closely::<f64, Norm<f64>>(&scattered(&[5.0 * unit, 12.0 * unit], 0.0), 13.0 * unit);
        closely::<f64, Norm<f64>>(&[12.0 * unit, 5.0 * unit], 13.0 * unit);
    }
    closely::<f64, Norm<f64>>(&[1e-200, 3e200, 1.0, 4e200, 1e-200], 5e200);
}

#[test]
fn exponentials_are_summed_below_their_maximum() {
    both!(SumExp, scattered(&[1000.0, 1000.5, -1000.0], -INF), 1.0 + (-0.5f64).exp());
    both!(SumExp, [-3.0, 5.0, 2.0], 1.0 + (-3f64).exp() + (-8f64).exp());
    closely::<f64, SumExp<f64>>(&[f64::MIN, -INF, f64::MIN], 2.0);
    closely::<f64, SumExp<f64>>(&[f64::MIN, f64::MAX], 1.0);
    for xs in [[-INF, -INF], [1.0, INF], [NAN, 1.0], [1.0, NAN]] {
        both!(SumExp, xs, NAN);
    }
    // A geometric series, in which every element is a new maximum.
    let step = 2f64.powi(-14);
    both!(SumExp, Vec::from_iter((0..1 << 16).map(|k| f64::from(k) * step)), (-4f64).exp_m1() / (-step).exp_m1());
}

#[test]
fn deviations_do_not_cancel() {
    both!(Deviation, [20000.0, 20001.0, 20002.0, 20003.0], 5.0);
    both!(Deviation, [0.1; 1000], 0.0);
    closely::<f32, Deviation<f32>>(&[3e38; 100], 0.0);
    let wild = [[0.0; 1024], [1e306; 1024], [-1e306; 1024], [0.0; 1024]].concat();
    closely::<f64, Deviation<f64>>(&wild, INF);
    closely::<f64, Deviation<f64>>(&[&wild[..], &[INF]].concat(), NAN);
    closely::<f32, Deviation<f32>>(&[[0.0; 50], [3e38; 50]].concat(), INF);
    // The guess at the mean sees only the outliers.
    let spikes = Vec::from_iter((0..1024).map(|k| if k % 128 == 0 { 4097.0 } else { 1.0 }));
    both!(Deviation, spikes, 4096.0 * 4096.0 * 8.0 * (1.0 - 8.0 / 1024.0));
    // The mean lies between two neighbouring values.
    both!(Deviation, Vec::from_iter((0..64).map(|k| f64::from((1 << 23) + k % 2))), 16.0);
    let mut small: Vec<i64> = noise().take(50_000).map(|bits| (bits >> 60) as i64).collect();
    // The second time, the pivot is an outlier.
    for first in [3, 1_000_000] {
        small[0] = first;
        let (sum, squares) = (small.iter().sum::<i64>(), small.iter().map(|x| x * x).sum::<i64>());
        let expected = (50_000 * squares - sum * sum) as f64 / 50_000.0;
        both!(Deviation, Vec::from_iter(small.iter().map(|&x| 1e6 + x as f64)), expected);
        closely::<f64, Deviation<f64>>(&Vec::from_iter(small.iter().map(|&x| 1e15 + x as f64)), expected);
    }
}
