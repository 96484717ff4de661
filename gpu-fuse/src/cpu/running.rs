//! `segment_sum` and `cumsum`, whose results each depend on many values.
//!
//! For each block of results, the kernel makes a [`Segments`] or a [`PrefixBlock`] and asks it for the `span` of values
//! that it needs. The kernel computes those in blocks of their own, gives each to `add`, and then takes the `sums`.

use super::blocks::Block;
use super::hints::fence;
use super::sweep::{Accumulators, Span, in_chunks, map_chunks};
use super::threads::is_single;
use crate::lanes::filled;
use crate::reduce::{Carry, Offsets, Reducer, ReducibleNumber, Sum, is_regular, sum_runs};
use std::mem::MaybeUninit;

/// The sums of a block of segments. Bad offsets give wrong sums and nothing worse; the kernel reports them.
pub struct Segments<'a, V: ReducibleNumber, Bounds> {
    /// Segment `k` of the block has the values from `bounds.at(k)` up to `bounds.at(k + 1)`.
    bounds: Bounds,
    /// The segments are short and mostly of one length, so branches on that length will be predicted.
    is_regular: bool,
    span: Span<'a>,
    sums: &'a mut [MaybeUninit<V>],
    /// How many sums are written, and the position of the next value.
    done: usize,
    next: usize,
    /// The sum so far of a segment that an earlier block of values did not finish.
    begun: Option<Sum<V>>,
}

impl<'a, V: ReducibleNumber, Bounds: Offsets> Segments<'a, V, Bounds> {
    #[inline]
    pub fn new(bounds: Bounds, values: Span<'a>, sums: &'a mut [MaybeUninit<V>]) -> Self {
        let end = bounds.at(sums.len()).min(values.end);
        let span = Span { start: bounds.at(0).min(end), end, ..values };
        Segments {
            bounds,
            is_regular: is_regular(|index| bounds.at(index), sums.len()),
            span,
            sums,
            done: 0,
            next: span.start,
            begun: None,
        }
    }

    /// The values that it needs.
    #[inline]
    pub fn span(&self) -> Span<'a> {
        self.span
    }

    /// Takes the next block of values. Such a block may begin and end in the middle of a segment.
    #[inline(never)]
    pub fn add(&mut self, values: &[V]) {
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

    /// Never `None`. Segments that no block of values has reached are empty, and sum to zero.
    #[inline]
    pub fn sums(self) -> Option<&'a [V]> {
        self.sums[self.done..].fill(MaybeUninit::new(V::default()));
        // SAFETY: `add` wrote those before `done`, and the line above wrote the rest.
        Some(unsafe { filled(self.sums) })
    }
}

/// The running sum of one chunk.
pub struct Prefix<V: ReducibleNumber> {
    /// The sums of the chunks before, and of this one so far.
    start: Carry<V>,
    own: Sum<V>,
    /// This is the first of two passes, which wants only the chunk's total.
    is_totalling: bool,
}

/// The running sums of one block.
pub struct PrefixBlock<'a, V: ReducibleNumber> {
    prefix: &'a mut Prefix<V>,
    span: Span<'a>,
    sums: &'a mut [MaybeUninit<V>],
    done: usize,
}

impl<V: ReducibleNumber> Prefix<V> {
    fn new(start: Carry<V>) -> Self {
        Prefix { start, own: Sum::new(), is_totalling: false }
    }
}

impl<'a, V: ReducibleNumber> PrefixBlock<'a, V> {
    #[inline]
    pub fn new(prefix: &'a mut Prefix<V>, at: &Block, values: Span<'a>, sums: &'a mut [MaybeUninit<V>]) -> Self {
        PrefixBlock { prefix, span: Span { start: at.index[0], end: at.index[0] + at.len, ..values }, sums, done: 0 }
    }

    /// The values that it needs.
    #[inline]
    pub fn span(&self) -> Span<'a> {
        self.span
    }

    #[inline]
    pub fn add(&mut self, values: &[V]) {
        if self.prefix.is_totalling {
            return V::skip_block(&mut self.prefix.own, values);
        }
        V::scan_block(self.prefix.start, &mut self.prefix.own, values, &mut self.sums[self.done..][..values.len()]);
        self.done += values.len();
    }

    /// `None` in the pass that only totals.
    #[inline]
    pub fn sums(self) -> Option<&'a [V]> {
        // SAFETY: `add` wrote those before `done`, which is all of them.
        (self.done == self.sums.len()).then(|| unsafe { filled(self.sums) })
    }
}

/// The body of a sweep over running sums.
type Body<'a, V, A> = &'a (dyn Fn(&Span, &mut Prefix<V>, &mut A) + Sync);

impl Span<'_> {
    /// As [`Span::sweep`]. Threads take two passes, of which the first finds where each chunk begins.
    pub fn scan<V: ReducibleNumber, A: Accumulators>(&self, body: Body<V, A>) -> A {
        let chunk = self.chunk(true).min(self.end).max(1);
        if chunk >= self.end || is_single() { self.scan_in_order(chunk, body) } else { self.scan_twice(chunk, body) }
    }

    /// One thread needs one pass. It keeps to the chunks, so that the bits are those of several threads.
    fn scan_in_order<V: ReducibleNumber, A: Accumulators>(&self, chunk: usize, body: Body<V, A>) -> A {
        let (mut before, mut sums) = (Carry::default(), A::empty());
        for start in (0..self.end).step_by(chunk) {
            let (mut prefix, mut own) = (Prefix::new(before), A::empty());
            body(&Span { start, end: self.end.min(start + chunk), ..*self }, &mut prefix, &mut own);
            before.pass(prefix.own);
            sums.absorb(&own);
        }
        fence();
        sums
    }

    /// The first pass only totals each chunk; the last chunk's total is not needed. One thread then adds those up in
    /// order. The second pass computes the values again, and starts each chunk from the total of those before it.
    fn scan_twice<V: ReducibleNumber, A: Accumulators>(&self, chunk: usize, body: Body<V, A>) -> A {
        let total = |_, own: &Span| {
            let mut prefix = Prefix { is_totalling: true, ..Prefix::new(Carry::default()) };
            if own.end < self.end {
                body(own, &mut prefix, &mut A::empty());
            }
            (prefix.own, Carry::default())
        };
        let mut sums = A::empty();
        map_chunks(self, chunk, &total, &mut |chunks| {
            let mut before = Carry::default();
            for (own, start) in chunks.iter_mut() {
                *start = before;
                before.pass(*own);
            }
            in_chunks(self, chunk, &mut sums, &|index, own, sums| body(own, &mut Prefix::new(chunks[index].1), sums));
        });
        sums
    }
}
