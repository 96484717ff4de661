//! `segment_sum`. For each block of results it asks for the values of those segments, and sums them as they come.

use super::job::Job;
use crate::cpu::cursor::Cursor;
use crate::element::Stored;
use crate::number::Value;
use crate::reduce::{Offsets, Reducer, ReducibleNumber, Sum, is_regular, sum_runs};
use std::mem::MaybeUninit;

pub unsafe fn sum_segments<R: Reducer<In: ReducibleNumber>>(job: Job<R::In, R::In>, offsets: Cursor<impl Stored>) {
    let (Job { values, mut results }, offsets) = (job, &offsets);
    results.in_blocks(&|first, sums| {
        // SAFETY: by the module's promise, there is an offset for each result and one more.
        let bounds = unsafe {
            Bounds { first: offsets.by(0, first).address(), stride: offsets.stride(0), count: sums.len() + 1 }
        };
        let end = bounds.at(sums.len()).min(values.count());
        let (start, is_regular) = (bounds.at(0).min(end), is_regular(|index| bounds.at(index), sums.len()));
        let mut segments = Segments { bounds, is_regular, sums, done: 0, next: start, begun: None };
        values.pull(start..end, &mut |values, _| segments.add(values));
        // Segments that no block of values has reached are empty.
        segments.sums[segments.done..].fill(MaybeUninit::new(Default::default()));
    });
}

/// The sums of a block of segments. Bad offsets give wrong sums and nothing worse; the kernel reports them.
struct Segments<'a, V: ReducibleNumber, Bounds> {
    /// Segment `k` of the block has the values from `bounds.at(k)` up to `bounds.at(k + 1)`.
    bounds: Bounds,
    /// The segments are short and mostly of one length, so branches on that length will be predicted.
    is_regular: bool,
    sums: &'a mut [MaybeUninit<V>],
    /// How many sums are written, and the position of the next value.
    done: usize,
    next: usize,
    /// The sum so far of a segment that an earlier block of values did not finish.
    begun: Option<Sum<V>>,
}

impl<'a, V: ReducibleNumber, Bounds: Offsets> Segments<'a, V, Bounds> {
    /// Takes the next block of values. Such a block may begin and end in the middle of a segment.
    #[inline(never)]
    fn add(&mut self, values: &[V]) {
        let (first, bounds, mut rest) = (self.next, self.bounds, values);
        self.next += values.len();
        // First finish the segment that is open, unless it takes this whole block too.
        if let Some(mut sum) = self.begun.take() {
            let Some((own, later)) = values.split_at_checked(bounds.at(self.done + 1).wrapping_sub(first)) else {
                return self.begun.insert(sum).extend(values, &[]);
            };
            sum.extend(own, &[]);
            self.sums[self.done].write(sum.finish());
            (self.done, rest) = (self.done + 1, later);
        }
        // Then sum the segments that end within the block, and open the next one with what is left.
        let (done, start) = (self.done, self.next - rest.len());
        let (runs, taken) = sum_runs(rest, bounds.skip(done + 1), start, self.is_regular, &mut self.sums[done..]);
        self.done += runs;
        if self.done < self.sums.len() {
            self.begun.insert(Sum::new()).extend(&rest[taken..], &[]);
        }
    }
}

/// The offsets of a block of segments, where they lie in the user's array. All `count` of them may be read.
#[derive(Clone, Copy)]
struct Bounds<T> {
    first: *const T,
    stride: usize,
    count: usize,
}

impl<T: Stored> Offsets for Bounds<T> {
    #[inline(always)]
    fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    fn at(self, index: usize) -> usize {
        assert!(index < self.count, "an offset beyond the block");
        // SAFETY: this is one of the offsets that may be read.
        Value::cast(T::widen(unsafe { self.first.wrapping_add(index.wrapping_mul(self.stride)).read() }))
    }

    #[inline(always)]
    fn skip(self, skipped: usize) -> Self {
        let first = self.first.wrapping_add(skipped.wrapping_mul(self.stride));
        Bounds { first, count: self.count.saturating_sub(skipped), ..self }
    }
}
