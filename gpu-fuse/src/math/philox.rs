//! The generator Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and the numbers that are made of its words.
//!
//! One counter gives four words: four numbers of 32 bits, or two of 64. Its low half is the number of that *block* of
//! elements, so element `i` of a draw of `f32` comes from word `i % 4` of block `i / 4`.

use super::kernels;
use crate::lanes::count_up;
use crate::simd::{Isa, versioned};
use std::mem::MaybeUninit;

/// The four words for the counter whose halves are `low` and `high`.
#[inline(always)]
pub(crate) fn philox(low: u64, high: u64, key: u64) -> [u32; 4] {
    // Only the low half of each of these counts. Keeping them wide spares a vector from packing them in each round.
    let ([mut a, mut b, mut c, mut d], mut first, mut second) = ([low, low >> 32, high, high >> 32], key, key >> 32);
    count_up!(_round < 10 => {
        let (left, right) = ((a & 0xffff_ffff) * 0xd251_1f53, (c & 0xffff_ffff) * 0xcd9e_8d57);
        [a, b, c, d] = [right >> 32 ^ b ^ first, right, left >> 32 ^ d ^ second, left];
        (first, second) = (first.wrapping_add(0x9e37_79b9), second.wrapping_add(0xbb67_ae85));
    });
    [a as u32, b as u32, c as u32, d as u32]
}

#[inline(always)]
fn wide([a, b, c, d]: [u32; 4]) -> [u64; 2] {
    [u64::from(a) | u64::from(b) << 32, u64::from(c) | u64::from(d) << 32]
}

/// The method of Box and Muller. `$unit` is above 0 and at most 1, so the radius is finite.
macro_rules! turned {
    ($isa:expr, $unit:expr, $angle:expr) => {{
        let (unit, angle) = ($unit, $angle);
        let (ln, cos, sin) = if $isa.has_fma() && !cfg!(unoptimised) {
            (kernels::normal_ln(unit), kernels::cos(angle), kernels::sin(angle))
        } else {
            (unit.ln(), angle.cos(), angle.sin())
        };
        let radius = (-2.0 * ln).sqrt();
        [radius * cos, radius * sin]
    }};
}

#[inline(always)]
fn single_normals(isa: Isa, [a, b, c, d]: [u32; 4]) -> [f32; 4] {
    const UNIT: f32 = 1.0 / (1u64 << 32) as f32;
    let [w, x] = turned!(isa, (a as f32 + 0.5) * UNIT, b as i32 as f32 * (std::f32::consts::TAU * UNIT));
    let [y, z] = turned!(isa, (c as f32 + 0.5) * UNIT, d as i32 as f32 * (std::f32::consts::TAU * UNIT));
    [w, x, y, z]
}

#[inline(always)]
fn double_normals(isa: Isa, words: [u32; 4]) -> [f64; 2] {
    const UNIT: f64 = 1.0 / (1u64 << 53) as f64;
    let [a, b] = wide(words);
    turned!(isa, ((a >> 11) as i64 as f64 + 0.5) * UNIT, (b as i64 >> 11) as f64 * (std::f64::consts::TAU * UNIT))
}

/// A uniform number has only as many `digits` as its type, so that storing it cannot round it up to 1.
#[inline(always)]
fn single_uniforms(digits: u32, [a, b, c, d]: [u32; 4]) -> [f32; 4] {
    let (shift, unit) = (u32::BITS - digits, 1.0 / (1 << digits) as f32);
    [
        (a >> shift) as i32 as f32 * unit,
        (b >> shift) as i32 as f32 * unit,
        (c >> shift) as i32 as f32 * unit,
        (d >> shift) as i32 as f32 * unit,
    ]
}

#[inline(always)]
fn double_uniforms(words: [u32; 4]) -> [f64; 2] {
    const UNIT: f64 = 1.0 / (1u64 << 53) as f64;
    let [a, b] = wide(words);
    [(a >> 11) as i64 as f64 * UNIT, (b >> 11) as i64 as f64 * UNIT]
}

/// The operands of a draw. Each has a value for every lane, or one for all.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<'a> {
    pub(crate) positions: &'a [usize],
    pub(crate) keys: &'a [usize],
    pub(crate) counters: &'a [usize],
}

/// Whole vectors of blocks are computed, as a scalar loop over more than a few would take longer.
const VECTOR: usize = 16;
const FEWEST_FOR_A_VECTOR: usize = 4;

/// What `numbers` makes of each of a vector of blocks. `operands` gives a block's number, counter and key.
#[inline(always)]
fn vector<V: Copy + Default, const COUNT: usize>(
    operands: impl Fn(usize) -> [usize; 3],
    numbers: &impl Fn([u32; 4]) -> [V; COUNT],
) -> [[V; COUNT]; VECTOR] {
    let (mut words, mut made) = ([[0; VECTOR]; 4], [[V::default(); COUNT]; VECTOR]);
    count_up!(k < VECTOR => {
        let [block, counter, key] = operands(k);
        [words[0][k], words[1][k], words[2][k], words[3][k]] = philox(block as u64, counter as u64, key as u64);
    });
    count_up!(k < VECTOR => made[k] = numbers([words[0][k], words[1][k], words[2][k], words[3][k]]));
    made
}

/// Fills `out` with what `numbers` makes of each lane's words.
#[inline(always)]
fn fill<V: Copy + Default, const COUNT: usize>(
    lanes: Lanes,
    out: &mut [MaybeUninit<V>],
    numbers: impl Fn([u32; 4]) -> [V; COUNT],
) {
    let Some(&first) = lanes.positions.first().filter(|_| !out.is_empty()) else { return };
    let is_run = lanes.positions.len() == out.len()
        && lanes
            .positions
            .iter()
            .zip(0..)
            .fold(true, |is_run, (&position, k)| is_run & (position == first.wrapping_add(k)));
    let (&[key], &[counter], true) = (lanes.keys, lanes.counters, is_run && out.len() > COUNT) else {
        let at = |values: &[usize], k: usize| values[k.min(values.len() - 1)];
        for (out, start) in out.chunks_mut(VECTOR).zip((0..).step_by(VECTOR)) {
            let position = |k: usize| at(lanes.positions, start + k);
            let operands = |k: usize| [position(k) / COUNT, at(lanes.counters, start + k), at(lanes.keys, start + k)];
            if out.len() < FEWEST_FOR_A_VECTOR {
                for (k, out) in out.iter_mut().enumerate() {
                    let [block, counter, key] = operands(k);
                    out.write(numbers(philox(block as u64, counter as u64, key as u64))[position(k) % COUNT]);
                }
            } else {
                let mut all = [[0; VECTOR]; 3];
                count_up!(k < VECTOR => [all[0][k], all[1][k], all[2][k]] = operands(k));
                let made = vector(
                    #[inline(always)]
                    |k| [all[0][k], all[1][k], all[2][k]],
                    &numbers,
                );
                out.iter_mut().enumerate().for_each(|(k, out)| _ = out.write(made[k][position(k) % COUNT]));
            }
        }
        return;
    };
    let (mut done, mut skipped, mut block) = (0, first % COUNT, first / COUNT);
    while done < out.len() {
        let made = vector(
            #[inline(always)]
            |k| [block.wrapping_add(k), counter, key],
            &numbers,
        );
        let made = &made.as_flattened()[skipped..];
        out[done..].iter_mut().zip(made).for_each(|(out, &number)| _ = out.write(number));
        (done, skipped, block) = (done + made.len(), 0, block.wrapping_add(VECTOR));
    }
}

macro_rules! draws {
    ($($name:ident($($digits:ident)?) -> $type:ty = |$isa:pat_param, $words:ident| $numbers:expr;)*) => {$(
        versioned!(pub(crate) fn $name(lanes: Lanes<'_>, $($digits: u32,)? out: &mut [MaybeUninit<$type>]) = |$isa| {
            fill(lanes, out, #[inline(always)] |$words| $numbers)
        });
    )*};
}

draws! {
    single_bits() -> u32 = |_, words| words;
    double_bits() -> u64 = |_, words| wide(words);
    single_uniform(digits) -> f32 = |_, words| single_uniforms(digits, words);
    double_uniform() -> f64 = |_, words| double_uniforms(words);
    single_normal() -> f32 = |isa, words| single_normals(isa, words);
    double_normal() -> f64 = |isa, words| double_normals(isa, words);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::testing::{on_every_isa, written};

    /// The known answers that come with the authors' library, Random123.
    #[test]
    fn it_gives_the_published_words() {
        assert_eq!(philox(0, 0, 0), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(philox(u64::MAX, u64::MAX, u64::MAX), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
        let digits_of_pi = philox(0x85a308d3_243f6a88, 0x03707344_13198a2e, 0x299f31d0_a4093822);
        assert_eq!(digits_of_pi, [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]);
    }

    #[test]
    fn the_ends_of_the_range_give_numbers_within_it() {
        let ends = [0, u32::MAX, i32::MIN as u32, i32::MAX as u32];
        on_every_isa(|isa| {
            for words in ends.into_iter().flat_map(|a| ends.map(|b| [a, b, a, b])).chain(ends.map(|a| [a; 4])) {
                assert!(single_normals(isa, words).iter().all(|x| x.abs() < 7.0), "{words:x?}");
                assert!(double_normals(isa, words).iter().all(|x| x.abs() < 9.0), "{words:x?}");
                assert!(double_uniforms(words).iter().all(|x| (0.0..1.0).contains(x)));
                assert!(single_uniforms(24, words).iter().all(|x| (0.0..1.0).contains(x)));
                assert!(single_uniforms(8, words).iter().all(|&x| half::bf16::from_f32(x).to_f32() < 1.0));
            }
        });
    }

    #[test]
    fn many_lanes_have_the_numbers_that_each_has_alone() {
        on_every_isa(|_| {
            let draw = |positions: &[usize]| {
                written(positions.len(), |out| single_normal(Lanes { positions, keys: &[7], counters: &[9] }, out))
            };
            for step in [1, 3, 32] {
                let positions: Vec<_> = (5..3000).step_by(step).collect();
                assert_eq!(draw(&positions), positions.chunks(1).flat_map(draw).collect::<Vec<_>>());
            }
        });
    }
}
