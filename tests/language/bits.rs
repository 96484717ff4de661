//! The narrow integers, and the operations on bits.

use crate::support::{MANY, devices, noise, pairs, upload, vector};
use gpu_fuse::{Matrix, Vector, fuse};

macro_rules! like_rusts_integers {
    ($($name:ident: $T:ty;)+) => {$(
        #[test]
        fn $name() {
            let edges = [0, 1, 2, 7, 100, <$T>::MAX / 3, <$T>::MAX - 1, <$T>::MAX, <$T>::MIN, <$T>::MIN + 1, !0, !5];
            let (a, b) = pairs::<$T>(&edges);
            like_rust!(|a: $T, b: $T|
                $T: a.wrapping_add(b);
                $T: a.wrapping_sub(b);
                $T: a.wrapping_mul(b);
                $T: a.wrapping_neg();
                $T: a.rotate_left(b as u32);
                $T: a.rotate_right(b as u32);
                $T: a.rotate_left(3) ^ !b;
                u32: a.count_ones();
                u32: a.leading_zeros();
                u32: a.trailing_zeros();
                $T: (a * b + a) / 3 => a.wrapping_mul(b).wrapping_add(a) / 3;
                $T: a / (b | 1) => a.wrapping_div(b | 1);
                $T: a % (b | 1) => a.wrapping_rem(b | 1);
                $T: (a << 3) >> 2;
                $T: min(a, b) => a.min(b);
                bool: a + b < a => a.wrapping_add(b) < a;
                i64: a as i64;
                f32: a as f32;
                $T: (a as f32 * 1.5 - 20.0) as $T;
                $T: (a as i64).wrapping_mul(1001) as $T;
            );
        }
    )+};
}

like_rusts_integers! {
    i8_is_like_rusts: i8;
    u8_is_like_rusts: u8;
    i16_is_like_rusts: i16;
    u16_is_like_rusts: u16;
    i32_is_like_rusts: i32;
    u32_is_like_rusts: u32;
    i64_is_like_rusts: i64;
    usize_is_like_rusts: usize;
}

#[test]
fn a_float_has_bits() {
    let x = [0.0f32, -0.0, 1.5, -3e38, 1e-42, f32::INFINITY];
    let y = x.map(f64::from);
    like_rust!(|x: f32, y: f64|
        u32: x.to_bits();
        u64: y.to_bits();
        f32: f32::from_bits(0x5f37_59df - ((x.to_bits() << 1) >> 2));
        f64: f64::from_bits(y.to_bits() ^ 1 << 63);
    );
}

#[fuse]
fn quantised(weights: &Matrix<i8>, scales: &Vector<f32>, x: &Vector<f32>, zero: i8) -> (Vector<f32>, Vector<i16>, i16) {
    let levels = (x * 10000.0) as i16;
    (dot((weights - zero) as f32, x) * scales, levels, max(levels))
}

#[test]
fn narrow_arrays_are_read_written_and_reduced() {
    let (weights, scales, x) =
        ((noise([5, MANY], 1) * 16.0).round(), noise(5, 2), (noise(MANY, 3) * 2.0).round() / 2.0);
    for device in devices() {
        expect!(quantised(&upload(&device, &weights), &upload(&device, &scales), &upload(&device, &x), 3).unwrap() =>
            (&weights - 3.0).dot(&x) * &scales, (&x * 10000.0).clamp(-32768.0, 32767.0), 32767.0; 1e-6);
    }
}

#[fuse]
fn offset(narrow: &Vector<u16>, wide: &Vector<u32>, own: u16, widened: u16) -> (Vector<u16>, Vector<u32>) {
    (narrow + own, wide + (widened * widened) as u32)
}

#[test]
fn a_host_value_has_the_type_of_the_narrow_array_that_it_meets() {
    for device in devices() {
        expect!(offset(&vector(&device, &[65535]), &vector(&device, &[1]), 2, 1000).unwrap() => [1][..], [1_000_001][..]);
    }
}

#[fuse]
fn tallies(x: &Vector<i16>, bins: &mut Vector<u16>) -> (Vector<i16>, Vector<i16>) {
    bins[x & 3] += 1;
    (sort(x), cumsum(x))
}

#[test]
fn narrow_arrays_are_scattered_sorted_and_scanned() {
    let x = Vec::from_iter(noise(MANY, 1).iter().map(|x| (x * 8000.0) as i16));
    let (mut sorted, counts) = (x.clone(), [0, 1, 2, 3].map(|bin| x.iter().filter(|&x| x & 3 == bin).count()));
    sorted.sort();
    let mut sums = x.clone();
    (1..MANY).for_each(|i| sums[i] = sums[i].wrapping_add(sums[i - 1]));
    for device in devices() {
        let mut bins = vector(&device, &[0; 4]);
        expect!(tallies(&vector(&device, &x), &mut bins).unwrap() => sorted[..], sums[..]);
        expect!(bins => counts[..]);
    }
}

#[fuse]
fn stirred(out: &mut Vector<u32>, seeds: (u16, i8)) {
    let (mut a, mut b) = (seeds.0, seeds.1);
    for i in 0..out.len() {
        (a, b) = (a.rotate_left(5).wrapping_mul(31421), b.wrapping_neg());
        out[i] = a as u32 + b.leading_zeros();
    }
}

#[test]
fn a_host_value_keeps_its_width_in_a_function_on_bits() {
    let next = |a: u16| a.rotate_left(5).wrapping_mul(31421);
    for device in devices() {
        let mut out = vector(&device, &[0; 2]);
        stirred(&mut out, (0xace1, 3)).unwrap();
        expect!(out => [u32::from(next(0xace1)), u32::from(next(next(0xace1))) + 6][..]);
    }
}
