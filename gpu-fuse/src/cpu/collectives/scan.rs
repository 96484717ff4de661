//! Scans: `cumsum` and its like, of a vector or along an axis.

use super::job::{Give, Job, Values, give_all};
use crate::contract::MAX_LANES;
use crate::cpu::cursor::Cursor;
use crate::cpu::sweep::{Span, map_chunks};
use crate::cpu::threads::{MAX_RESULTS, is_single};
use crate::lanes::{LaneBuffer, filled};
use crate::lock::lock;
use crate::reduce::{Carry, LaneReducer, Max, Min, Prod, Reducer, ReducibleNumber, Sum};
use std::ops::Range;
use std::sync::Mutex;

/// Lines are taken side by side, a lane to each, if a row has so many.
const SIDE_BY_SIDE: usize = 64;

/// A reducer that can run.
pub trait Running: Reducer<Out = <Self as Reducer>::In> {
    fn scan_vector(job: Job<Self::In, Self::In>) {
        let length = job.results.count();
        in_order::<Self>(job, length, 1);
    }
}

impl<V> Running for Prod<V> where Self: Reducer<In = V, Out = V> {}
impl<V> Running for Min<V> where Self: Reducer<In = V, Out = V> {}
impl<V> Running for Max<V> where Self: Reducer<In = V, Out = V> {}

impl<V: ReducibleNumber> Running for Sum<V> {
    /// Threads take two rounds. The first only totals each chunk; the second computes the values again, and starts each
    /// chunk from the total of those before it. One thread needs one round, and keeps to the chunks for the same bits.
    /// The rounds cut a chunk into different blocks, but all are multiples of the runs that `skip_block` adds.
    fn scan_vector(Job { values, results }: Job<V, V>) {
        let count = results.count();
        let chunk = results.span.chunk(true).min(count).max(1);
        let range = |index: usize| index * chunk..count.min((index + 1) * chunk);
        if chunk >= count || is_single() {
            // The tasks run one after another, so the lock is never waited for.
            let before = Mutex::new(Carry::default());
            return (results.run)(count.div_ceil(chunk), &|index, give| {
                let mut before = lock(&before);
                let own = sum_chunk(values, range(index), *before, give);
                before.pass(own);
            });
        }
        let total = |index: usize, _: &Span| {
            let mut own = Sum::new();
            if range(index).end < count {
                values.pull(range(index), &mut |values, _| V::skip_block(&mut own, values));
            }
            (own, Carry::default())
        };
        map_chunks(&results.span, chunk, &total, &mut |chunks| {
            let mut before = Carry::default();
            for (own, start) in chunks.iter_mut() {
                *start = before;
                before.pass(*own);
            }
            (results.run)(chunks.len(), &|index, give| _ = sum_chunk(values, range(index), chunks[index].1, give));
        });
    }
}

/// Gives the running sums of `range`, which follow `start`, and returns its own total.
fn sum_chunk<V: ReducibleNumber>(
    values: Values<V>,
    range: Range<usize>,
    start: Carry<V>,
    give: &mut Give<V>,
) -> Sum<V> {
    let (mut own, mut first) = (Sum::new(), range.start);
    give(range, &mut |mut out| {
        let block = first..first + out.len();
        first = block.end;
        values.pull(block, &mut |values, _| {
            V::scan_block(
                start,
                &mut own,
                values,
                out.split_off_mut(..values.len()).expect("they are within the block"),
            )
        });
    });
    own
}

pub fn scan_vector<R: Running>(job: Job<R::In, R::In>) {
    R::scan_vector(job)
}

/// The axis has `length`, and those after it have `inner` elements in all. Those `length * inner` elements are a *slab*,
/// and the elements that one running result passes through are a *line*.
pub fn scan_axis<R: Running>(job: Job<R::In, R::In>, _: Cursor<u8>, length: usize, inner: usize) {
    match job.results.count() {
        0 => {}
        count if count == length => R::scan_vector(job),
        _ if inner < SIDE_BY_SIDE => in_order::<R>(job, length, inner),
        _ => side_by_side::<R>(job, length, inner),
    }
}

/// Takes the elements of whole slabs one after another.
fn in_order<R: Running>(Job { values, mut results }: Job<R::In, R::In>, length: usize, inner: usize) {
    results.in_chunks((length * inner).max(1), &|range, give| {
        let (mut lines, mut first, mut line, mut left) = ([R::new(); SIDE_BY_SIDE], range.start, 0, length * inner);
        give(range, &mut |out| {
            let mut block = values.fill(first, out);
            first += block.len();
            while let Some(piece @ [_, ..]) = block.split_off_mut(..left.min(block.len())) {
                left -= piece.len();
                let step = |line: &mut R, x: &mut R::In| {
                    line.push(*x, 0);
                    *x = line.finish();
                };
                if inner == 1 {
                    // A copy stays in registers.
                    let mut only = lines[0];
                    piece.iter_mut().for_each(|x| step(&mut only, x));
                    lines[0] = only;
                } else {
                    for x in piece {
                        step(&mut lines[line], x);
                        line = if line + 1 == inner { 0 } else { line + 1 };
                    }
                }
                if left == 0 {
                    lines[..inner].fill(R::new());
                    left = length * inner;
                }
            }
        })
    });
}

/// Goes down *strips* of neighbouring lines, a row at a time.
fn side_by_side<R: Running>(Job { values, results }: Job<R::In, R::In>, length: usize, inner: usize) {
    let (count, strips) = (results.count(), inner.div_ceil(MAX_LANES));
    let (units, width) = (count / (length * inner) * strips, inner.div_ceil(strips));
    let tasks = count.div_ceil(results.span.chunk(true)).min(units).min(MAX_RESULTS);
    (results.run)(tasks, &|task, give| {
        let (mut room, mut row, mut out) = (
            LaneBuffer::<R, MAX_LANES>::UNINIT,
            LaneBuffer::<_, MAX_LANES>::UNINIT,
            LaneBuffer::<_, MAX_LANES>::UNINIT,
        );
        for unit in task * units / tasks..(task + 1) * units / tasks {
            let (slab, column) = (unit / strips, unit % strips * width);
            let lanes = width.min(inner - column);
            // SAFETY: a strip is at most `MAX_LANES` wide.
            let (mut lines, row, out) =
                unsafe { (LaneReducer::new(room.take(lanes)), row.take(lanes), out.take(lanes)) };
            for first in (slab * length..(slab + 1) * length).map(|row| row * inner + column) {
                lines.push(values.fill(first, row), 0);
                lines.finish(out);
                // SAFETY: `finish` has written every lane.
                give_all(give, first, unsafe { filled(out) });
            }
        }
    });
}
