//! `sort`, `argsort` and `top_k`.
//!
//! Each value becomes a *key*: an unsigned integer with the same order. Where places are wanted, each follows its key
//! in one wider integer. No two of those are equal, so the standard library's unstable sort gives the stable order.

use super::job::{Give, Job, Values};
use super::workspace::Workspace;
use crate::cpu::cursor::Cursor;
use crate::cpu::threads::{MAX_RESULTS, parallel, threads};
use crate::lanes::{map, zeros};
use crate::lock::lock;
use crate::number::{Value, is_float, is_nan};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Mutex;

/// Short rows are taken about so many entries at a time, which stay in the cache.
const BATCH: usize = 1 << 11;
/// A task has at least so many values, and threads share a row that is longer.
const SHARE: usize = 1 << 13;
/// `top_k` tests so many values at once against the least that it has kept.
const TESTED: usize = 32;

/// An unsigned integer that is sorted. Its methods are compiled here, and not in each user's crate.
trait Entry: Copy + Ord + Send {
    fn of(bits: u128) -> Self;
    fn bits(self) -> u128;
    fn sort(entries: &mut [Self]);
    /// Moves the least `count` entries to the front, with the greatest of them last.
    fn select(entries: &mut [Self], count: usize);
}

macro_rules! entries {
    ($($type:ty),*) => {$(
        impl Entry for $type {
            #[inline(always)]
            fn of(bits: u128) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn bits(self) -> u128 {
                self.into()
            }

            #[inline(never)]
            fn sort(entries: &mut [Self]) {
                if entries.len() > 2 * SHARE { sort_in_parts(entries, threads()) } else { entries.sort_unstable() }
            }

            #[inline(never)]
            fn select(entries: &mut [Self], count: usize) {
                entries.select_nth_unstable(count - 1);
            }
        }
    )*};
}
entries!(u32, u64, u128);

/// Cuts the entries at their quantiles, until each of `threads` has a part to sort.
fn sort_in_parts<E: Entry>(entries: &mut [E], threads: usize) {
    const MOST_PARTS: usize = 64;
    let count = threads.min(entries.len() / SHARE).min(MOST_PARTS).next_power_of_two();
    let parts: [Mutex<&mut [E]>; MOST_PARTS] = std::array::from_fn(|_| Mutex::default());
    *lock(&parts[0]) = entries;
    for known in (0..count.ilog2()).map(|level| 1 << level) {
        parallel(known, &|index| {
            let mut part = lock(&parts[index]);
            let half = part.len() / 2;
            E::select(&mut part, half);
            *lock(&parts[known + index]) = part.split_off_mut(half..).expect("it is within the part");
        });
    }
    parallel(count, &|index| lock(&parts[index]).sort_unstable());
}

/// The top bit of a value, if that is a sign.
#[inline(always)]
fn sign<V: Value>() -> u64 {
    u64::from(V::LOWEST < V::default()) << (8 * size_of::<V>() - 1)
}

/// As many ones as a value has bits.
#[inline(always)]
fn ones<V: Value>() -> u64 {
    u64::MAX >> (64 - 8 * size_of::<V>())
}

/// Every NaN has the greatest key, and both zeros have one key.
#[inline(always)]
fn key<V: Value>(x: V) -> u64 {
    let bits = V::to_word(if x == V::default() { V::default() } else { x });
    let flipped = if is_float::<V>() && x < V::default() { ones::<V>() } else { sign::<V>() };
    if is_nan(x) { ones::<V>() } else { bits ^ flipped }
}

#[inline(always)]
fn from_key<V: Value>(key: u64) -> V {
    V::from_word(key ^ if is_float::<V>() && key < sign::<V>() { ones::<V>() } else { sign::<V>() })
}

/// Shares the rows out, and has `batch` sort some at a time, in room for `each` entries to a row.
unsafe fn by_rows<In: Value, Out: Value, E: Entry>(
    Job { values, results }: Job<In, Out>,
    workspace: Cursor<u8>,
    [length, kept, each]: [usize; 3],
    batch: impl Fn(Values<In>, Range<usize>, &mut [MaybeUninit<E>], &mut Give<Out>) + Sync,
) {
    let mut results = results;
    // Only a call that has faulted wants more than a row has.
    if kept > length || results.count() == 0 {
        return results.in_blocks(&|_, out| _ = zeros(out));
    }
    // SAFETY: the module's promise.
    let (workspace, rows) = (unsafe { Workspace::<E>::new(workspace) }, results.count() / kept);
    let at_once = (BATCH / each).clamp(1, rows);
    let tasks = (values.count() / SHARE).min(rows).min(workspace.len / (at_once * each)).clamp(1, MAX_RESULTS);
    (results.run)(tasks, &|task, give| {
        let own = task * rows / tasks..(task + 1) * rows / tasks;
        for first in own.clone().step_by(at_once) {
            let taken = first..own.end.min(first + at_once);
            // SAFETY: each task has its own part.
            batch(values, taken.clone(), unsafe { workspace.part(task * at_once * each, taken.len() * each) }, give);
        }
    });
}

/// # Safety
///
/// They have all been written.
unsafe fn written<E>(entries: &mut [MaybeUninit<E>]) -> &mut [E] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(entries.as_mut_ptr().cast(), entries.len()) }
}

pub unsafe fn sort<V: Value>(job: Job<V, V>, workspace: Cursor<u8>, length: usize, kept: usize) {
    let measures = [length, kept, 2 * length];
    // SAFETY: the caller's promise.
    unsafe {
        if size_of::<V>() <= 4 {
            by_rows(job, workspace, measures, |values, rows, room, give| {
                sort_values::<V, u32>(values, length, rows, room, give)
            })
        } else {
            by_rows(job, workspace, measures, |values, rows, room, give| {
                sort_values::<V, u64>(values, length, rows, room, give)
            })
        }
    }
}

/// Zeros and NaNs are equal without being the same. If a value is one that its key does not give back, all of those are
/// therefore copied into their runs in their first order.
fn sort_values<V: Value, E: Entry>(
    values: Values<V>,
    length: usize,
    rows: Range<usize>,
    room: &mut [MaybeUninit<E>],
    give: &mut Give<V>,
) {
    let (range, (keys, spare)) = (rows.start * length..rows.end * length, room.split_at_mut(room.len() / 2));
    let (mut unwritten, mut is_lossy) = (&mut *keys, false);
    values.pull(range.clone(), &mut |values, _| {
        map(values, unwritten.split_off_mut(..values.len()).expect("there is room"), |x| E::of(key(x).into()));
        is_lossy |= values.iter().fold(false, |any, &x| any | (V::to_word(from_key(key(x))) != V::to_word(x)));
    });
    // SAFETY: the values' blocks cover the range.
    let keys = unsafe { written(keys) };
    keys.chunks_mut(length).for_each(E::sort);

    // SAFETY: an entry is at least as large and as aligned as a value.
    let spare =
        unsafe { std::slice::from_raw_parts_mut(spare.as_mut_ptr().cast(), if is_lossy { keys.len() } else { 0 }) };
    let unsorted = values.fill(range.start, spare);
    let mut firsts = [0; 2];
    let (mut done, equals) = (0, [V::default(), V::from_f64(f64::NAN)].map(key));
    give(range, &mut |out| {
        let block = &keys[done..][..out.len()];
        map(block, out, |key| from_key(key.bits() as u64));
        for (offset, entry) in block.iter().enumerate().filter(|_| is_lossy) {
            let Some(kind) = equals.iter().position(|&equal| equal == entry.bits() as u64) else { continue };
            let from = firsts[kind].max((done + offset) / length * length);
            let found =
                from + unsorted[from..].iter().position(|&x| key(x) == equals[kind]).expect("it came from there");
            (out[offset], firsts[kind]) = (MaybeUninit::new(unsorted[found]), found + 1);
        }
        done += out.len();
    });
}

pub unsafe fn argsort<V: Value>(job: Job<V, usize>, workspace: Cursor<u8>, length: usize, kept: usize) {
    // SAFETY: the caller's promise.
    unsafe { places::<V, false>(job, workspace, length, kept) }
}

pub unsafe fn top_k<V: Value>(job: Job<V, usize>, workspace: Cursor<u8>, length: usize, kept: usize) {
    // SAFETY: the caller's promise.
    unsafe { places::<V, true>(job, workspace, length, kept) }
}

unsafe fn places<V: Value, const DESCENDS: bool>(
    job: Job<V, usize>,
    workspace: Cursor<u8>,
    length: usize,
    kept: usize,
) {
    // A row's entries are cut down to those that are kept whenever they fill their room.
    let measures = [length, kept, length.min(kept.saturating_mul(2).saturating_add(2 * TESTED))];
    // SAFETY: the caller's promise.
    unsafe {
        if size_of::<V>() <= 4 && u32::try_from(length).is_ok() {
            by_rows(job, workspace, measures, |values, rows, room, give| {
                sort_places::<V, u64, DESCENDS>(values, measures, rows, room, give)
            })
        } else {
            by_rows(job, workspace, measures, |values, rows, room, give| {
                sort_places::<V, u128, DESCENDS>(values, measures, rows, room, give)
            })
        }
    }
}

fn sort_places<V: Value, E: Entry, const DESCENDS: bool>(
    values: Values<V>,
    [length, kept, each]: [usize; 3],
    rows: Range<usize>,
    room: &mut [MaybeUninit<E>],
    give: &mut Give<usize>,
) {
    let (place_bits, reversal) = (4 * size_of::<E>(), if DESCENDS { ones::<V>() } else { 0 });
    // The row, the place in it, the entries that it has, and the value that a further one must pass.
    let (mut row, mut place, mut count, mut limit) = (0, 0, 0, None);
    values.pull(rows.start * length..rows.end * length, &mut |mut values, _| {
        while let Some(piece @ [_, ..]) = values.split_off(..values.len().min(length - place)) {
            let entries = &mut room[row * each..][..each];
            for group in piece.chunks(if each < length { TESTED } else { piece.len() }) {
                let mut places = place..;
                place += group.len();
                if limit.is_some_and(|limit: V| group.iter().fold(true, |all, &x| all & (x <= limit))) {
                    continue;
                }
                let mut entry =
                    |x: V| E::of(u128::from(key(x) ^ reversal) << place_bits | places.next().unwrap_or(0) as u128);
                if let Some(limit) = limit {
                    for &x in group {
                        entries[count] = MaybeUninit::new(entry(x));
                        count += usize::from(!x.le(&limit));
                    }
                } else {
                    map(group, &mut entries[count..][..group.len()], entry);
                    count += group.len();
                }
                if each < length && count + TESTED > each {
                    // SAFETY: they have been written, just above or for an earlier group.
                    let entries = unsafe { written(&mut entries[..count]) };
                    E::select(entries, kept);
                    (count, limit) = (kept, Some(from_key((entries[kept - 1].bits() >> place_bits) as u64 ^ reversal)));
                }
            }
            if place == length {
                // SAFETY: as above.
                let entries = unsafe { written(&mut entries[..count]) };
                if count > kept {
                    E::select(entries, kept);
                }
                E::sort(&mut entries[..kept]);
                (row, place, count, limit) = (row + 1, 0, 0, None);
            }
        }
    });
    // SAFETY: every row has been through the last step above, which leaves it at least `kept` entries.
    let mut sorted = room.chunks_mut(each).flat_map(|row| unsafe { written(&mut row[..kept]) }.iter());
    let mask = u64::MAX >> (64 - place_bits);
    give(rows.start * kept..rows.end * kept, &mut |out| {
        out.fill_with(|| {
            MaybeUninit::new((sorted.next().expect("there is one for each result").bits() as u64 & mask) as usize)
        })
    });
}
