//! Sums of many short runs of values, such as the rows of a sparse matrix. A mispredicted branch costs more than such
//! a sum, so short lengths that vary are masked instead.

use super::reducer::{Loops, Reducer};
use super::sum::Sum;
use crate::contract::MAX_LANES;
use crate::lanes::{LaneBuffer, filled};
use crate::number::Number;
use crate::simd::versioned;
use std::hint::{black_box, select_unpredictable};
use std::mem::MaybeUninit;

/// The most terms that are added one after another into one accumulator. It is the same as in `fold.rs` for a whole
/// block, so a segment's sum is as accurate as any other.
const CHAIN: usize = 16;
/// A run is read this many values at a time, whatever its length.
const WINDOW: usize = 16;
/// How many runs' parts wait to be added up side by side.
const GROUP: usize = 64;
/// How many runs are looked at to tell whether lengths repeat.
const SAMPLE: usize = 16;
/// Read as one flat array from position `WINDOW - n`, this is a mask that keeps the first `n` values of a window.
static FIRST: [[i32; WINDOW]; 2] = [[-1; WINDOW], [0; WINDOW]];

/// A list of offsets, like a slice of them, but of any integer type and with any stride.
pub trait Offsets: Copy {
    /// How many there are.
    fn count(self) -> usize;
    /// Panics unless `index` is below the count. In a loop that the count bounds, the optimiser drops that check.
    fn at(self, index: usize) -> usize;
    /// Those after the first `skipped`.
    fn skip(self, skipped: usize) -> Self;
}

/// Whether most of the first of `count` runs are short, and as long as the one before; or there are too few to tell.
#[inline]
pub fn is_regular(bounds: impl Fn(usize) -> usize, count: usize) -> bool {
    let len = |run: usize| bounds(run + 1).wrapping_sub(bounds(run));
    let repeats = (1..count.min(SAMPLE)).filter(|&run| (len(run) < 10) & (len(run) == len(run - 1)));
    count < SAMPLE || repeats.count() > SAMPLE / 2
}

/// Writes the sums of the runs that lie whole in `values`, where run `k` ends at `ends.at(k)`, and the first value is
/// at the offset `origin`. Returns how many runs and values it took.
#[inline(always)]
pub fn sum_runs<V: Runs>(
    values: &[V],
    ends: impl Offsets,
    origin: usize,
    is_regular: bool,
    sums: &mut [MaybeUninit<V>],
) -> (usize, usize) {
    let (mut done, mut start) = (0, 0);
    while done < sums.len() {
        let (rest, sums) = (&values[start..], &mut sums[done..]);
        let (ends, origin) = (ends.skip(done), origin.wrapping_add(start));
        // Each of the shortest lengths is straight-line code.
        let (count, len) = match ends.at(0).wrapping_sub(origin) {
            len if len > rest.len() => break,
            _ if !is_regular => any_runs(rest, |run| ends.at(run).wrapping_sub(origin), sums),
            1 => equal_runs::<V, 1>(rest, ends, origin, sums),
            2 => equal_runs::<V, 2>(rest, ends, origin, sums),
            3 => equal_runs::<V, 3>(rest, ends, origin, sums),
            4 => equal_runs::<V, 4>(rest, ends, origin, sums),
            5 => equal_runs::<V, 5>(rest, ends, origin, sums),
            6 => equal_runs::<V, 6>(rest, ends, origin, sums),
            7 => equal_runs::<V, 7>(rest, ends, origin, sums),
            8 => equal_runs::<V, 8>(rest, ends, origin, sums),
            9 => equal_runs::<V, 9>(rest, ends, origin, sums),
            len => {
                sums[0].write(sum_run(&rest[..len]));
                (1, len)
            }
        };
        (done, start) = (done + count, start + len);
    }
    (done, start)
}

/// Sums the first run, of `LEN` values, and the next ones of that length.
#[inline(always)]
fn equal_runs<V: Runs, const LEN: usize>(
    values: &[V],
    ends: impl Offsets,
    origin: usize,
    sums: &mut [MaybeUninit<V>],
) -> (usize, usize) {
    let runs = values.as_chunks::<LEN>().0;
    let (most, mut count) = (runs.len().min(sums.len()).min(ends.count()), 0);
    while count < most {
        sums[count].write(sum_run(&runs[count]));
        count += 1;
        if count >= most || ends.at(count).wrapping_sub(origin) != (count + 1) * LEN {
            break;
        }
    }
    (count, count * LEN)
}

/// Sums a group of runs of any lengths.
#[inline(never)]
fn any_runs<V: Runs>(values: &[V], ends: impl Fn(usize) -> usize, sums: &mut [MaybeUninit<V>]) -> (usize, usize) {
    let (mut room, count) = ([0; GROUP], sums.len().min(GROUP));
    room[..count].iter_mut().enumerate().for_each(|(run, end)| *end = ends(run));
    V::masked_runs(values, &room[..count], sums)
}

/// The compiled loop of [`any_runs`].
pub trait Runs: Number + Loops<Sum<Self>> {
    /// There are at most [`GROUP`] ends, and a sum for each.
    fn masked_runs(values: &[Self], ends: &[usize], sums: &mut [MaybeUninit<Self>]) -> (usize, usize);
}

macro_rules! instantiate {
    ($($type:ty),*) => {$(
        impl Runs for $type {
            versioned!(fn masked_runs(values: &[$type], ends: &[usize], sums: &mut [MaybeUninit<$type>]) -> (usize, usize) = |_| {
                masked_runs(values, ends, sums)
            });
        }
    )*};
}
instantiate!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, usize);

/// Sums runs of any lengths with few branches, in two steps. First each run is reduced to four partial sums, by
/// loading a whole window at its start and masking off what lies past its end. Then each run's four are added up, in a
/// loop that vectorises across runs. Returns how many runs and values it took.
#[inline(always)]
#[allow(unsafe_code)]
fn masked_runs<V: Runs>(values: &[V], ends: &[usize], sums: &mut [MaybeUninit<V>]) -> (usize, usize) {
    let mut room = LaneBuffer::<[V; 4], GROUP>::UNINIT;
    // SAFETY: the length is within the room.
    let parts = unsafe { room.take(ends.len().min(GROUP)) };
    // If the optimiser could see the table, it would turn the masks back into branches.
    let (masks, zero) = (black_box(&FIRST).as_flattened(), V::default());
    let (mut rest, mut start, mut done) = (values, 0, 0);
    for (part, &end) in parts.iter_mut().zip(ends) {
        let len = end.wrapping_sub(start);
        let Some((run, later)) = rest.split_at_checked(len) else { break };
        match rest.first_chunk() {
            Some(window) if len <= WINDOW => _ = part.write(quarters(window, &masks[WINDOW - len..])),
            _ if len <= CHAIN * WINDOW && later.len() >= WINDOW => {
                let (windows, left) = run.as_chunks::<WINDOW>();
                let last = quarters(&rest[len - left.len()..].as_chunks().0[0], &masks[WINDOW - left.len()..]);
                let part = part.write(last);
                for window in windows {
                    let more = quarters(window, &FIRST[0]);
                    *part = std::array::from_fn(|k| V::add(part[k], more[k]));
                }
            }
            // The run is long, or so near the end of the values that a window would overrun them.
            _ => part.write([zero; 4])[0] = sum_run(run),
        }
        (rest, start, done) = (later, end, done + 1);
    }
    // SAFETY: these were just written.
    for (sum, &[a, b, c, d]) in sums[..done].iter_mut().zip(unsafe { filled(&mut parts[..done]) }) {
        // Every sum begins at +0.
        sum.write(V::add(V::add(V::add(zero, a), c), V::add(b, d)));
    }
    (done, start)
}

/// Four partial sums of the values whose mask is negative.
#[inline(always)]
fn quarters<V: Number>(window: &[V; WINDOW], mask: &[i32]) -> [V; 4] {
    let mask = &mask[..WINDOW];
    let term = |k: usize| select_unpredictable(mask[k] < 0, window[k], V::default());
    let mut sums = [V::default(); 4];
    for (k, sum) in sums.iter_mut().enumerate() {
        *sum = V::add(V::add(term(k), term(k + 8)), V::add(term(k + 4), term(k + 12)));
    }
    sums
}

/// The sum of a run of any length.
#[inline(always)]
fn sum_run<V: Runs>(xs: &[V]) -> V {
    #[inline(never)]
    fn long<V: Runs>(xs: &[V]) -> V {
        let mut sum = Sum::<V>::new();
        xs.chunks(MAX_LANES).for_each(|block| sum.extend(block, &[]));
        sum.finish()
    }
    if xs.len() <= CHAIN { xs.iter().fold(V::default(), |sum, &x| V::add(sum, x)) } else { long(xs) }
}
