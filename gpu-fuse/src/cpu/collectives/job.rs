//! What a kernel gives a collective: its values to ask for, and its results to give.

use crate::cpu::hints::fence;
use crate::cpu::sweep::{Accumulators, Span};
use crate::cpu::threads::parallel_map;
use crate::number::Value;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Takes the next block of values, and for a scatter their positions.
pub type Take<'a, V> = dyn FnMut(&[V], &[usize]) + 'a;
/// Writes the next results to every lane of a block.
pub type Next<'a, V> = dyn FnMut(&mut [MaybeUninit<V>]) + 'a;
/// Has the kernel use some results, which it gets in order.
pub(super) type Give<'a, V> = dyn FnMut(Range<usize>, &mut Next<V>) + 'a;
/// A share of the work, given its number.
type Task<'a, V> = dyn Fn(usize, &mut Give<V>) + Sync + 'a;
/// The closures of a kernel.
type Computing<'a, V> = dyn Fn(&Span, &mut Take<V>) + Sync + 'a;
type Using<'a, V, A> = dyn Fn(&Span, &mut Next<V>, &mut A) + Sync + 'a;

pub struct Job<'a, In, Out> {
    pub(super) values: Values<'a, In>,
    pub(super) results: Results<'a, Out>,
}

#[derive(Clone, Copy)]
pub(super) struct Values<'a, V> {
    pub(super) span: Span<'a>,
    compute: &'a Computing<'a, V>,
}

pub(super) struct Results<'a, V> {
    pub(super) span: Span<'a>,
    /// Runs so many tasks on all threads, and merges what their results have fed into the kernel's totals, in order.
    pub(super) run: &'a mut dyn FnMut(usize, &Task<V>),
}

/// Calls `collective` with the job of these sweeps, and returns what the results have fed.
#[inline(always)]
pub fn collect<In, Out, A: Accumulators>(
    (results, using): (Span, &Using<Out, A>),
    (values, compute): (Span, &Computing<In>),
    collective: impl FnOnce(Job<In, Out>),
) -> A {
    let mut sums = A::empty();
    let run = &mut |tasks: usize, task: &Task<Out>| run_tasks(&results, using, &mut sums, tasks, task);
    collective(Job { values: Values { span: values, compute }, results: Results { span: results, run } });
    sums
}

#[inline(never)]
fn run_tasks<V, A: Accumulators>(span: &Span, using: &Using<V, A>, total: &mut A, tasks: usize, task: &Task<V>) {
    let work = |index: usize| {
        let mut sums = A::empty();
        task(index, &mut |range, next| using(&Span { start: range.start, end: range.end, ..*span }, next, &mut sums));
        fence();
        sums
    };
    match tasks {
        1 => total.absorb(&work(0)),
        _ => parallel_map(tasks, work, &mut |all| all.iter().for_each(|sums| total.absorb(sums))),
    }
}

impl<V: Value> Values<'_, V> {
    pub fn count(&self) -> usize {
        self.span.end
    }

    /// Gives `take` the values in `range`, a block at a time.
    #[inline]
    pub fn pull(&self, range: Range<usize>, take: &mut Take<V>) {
        assert!(range.start <= range.end && range.end <= self.count(), "there are no such values");
        (self.compute)(&Span { start: range.start, end: range.end, ..self.span }, take);
    }

    /// Fills `out` with the values from `first` on.
    pub fn fill<'o>(&self, first: usize, out: &'o mut [MaybeUninit<V>]) -> &'o mut [V] {
        let mut done = 0;
        self.pull(first..first + out.len(), &mut |values, _| {
            copy(values, &mut out[done..][..values.len()]);
            done += values.len();
        });
        // SAFETY: the blocks of a span cover it, so every lane has been written.
        unsafe { std::slice::from_raw_parts_mut(out.as_mut_ptr().cast(), done) }
    }
}

impl<V: Value> Results<'_, V> {
    pub fn count(&self) -> usize {
        self.span.end
    }

    /// Runs `task` on stretches of the results, of which each is a whole number of `unit`s.
    pub fn in_chunks(&mut self, unit: usize, task: &(dyn Fn(Range<usize>, &mut Give<V>) + Sync)) {
        let count = self.count();
        let chunk = self.span.chunk(true).min(count).max(1).next_multiple_of(unit);
        (self.run)(count.div_ceil(chunk), &|index, give| task(index * chunk..count.min((index + 1) * chunk), give));
    }

    /// Has `fill` write each block of results, given the number of its first.
    pub fn in_blocks(&mut self, fill: &(dyn Fn(usize, &mut [MaybeUninit<V>]) + Sync)) {
        self.in_chunks(1, &|range, give| {
            let mut first = range.start;
            give(range, &mut |out| {
                fill(first, out);
                first += out.len();
            })
        });
    }
}

fn copy<V: Copy>(values: &[V], out: &mut [MaybeUninit<V>]) {
    // SAFETY: `MaybeUninit<V>` has the layout of `V`, and nothing is written through this slice.
    out.copy_from_slice(unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), values.len()) });
}

/// Gives results that are in memory, from the one numbered `first` on.
pub(super) fn give_all<V: Copy>(give: &mut Give<V>, first: usize, mut results: &[V]) {
    give(first..first + results.len(), &mut |out| {
        copy(results.split_off(..out.len()).expect("the blocks of a span lie within it"), out)
    });
}
