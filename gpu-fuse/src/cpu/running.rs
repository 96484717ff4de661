//! `segment_sum` and `cumsum`. A block of results asks for a span of values, which arrive in blocks of their own.

use super::at::At;
use super::block::filled;
use super::reduce::{Carry, Reducer, Sum, is_regular, sum_runs};
use super::stream::fence;
use super::sweep::{Accumulators, Partials, Span, in_chunks};
use super::threads::is_single;

use crate::number::Number;
use std::mem::MaybeUninit;

/// The sums of a block of segments. Bad offsets give wrong sums and nothing worse; the kernel reports them.
pub struct Segments<'a, V: Number, Bounds> {
    bounds: Bounds,
    is_regular: bool,
    span: Span<'a>,
    sums: &'a mut [MaybeUninit<V>],
    /// How many sums are written, and the position of the next value.
    done: usize,
    next: usize,
    /// The start of a segment that an earlier block of values did not finish.
    begun: Option<Sum<V>>,
}

impl<'a, V: Number, Bounds: Fn(usize) -> usize + Copy> Segments<'a, V, Bounds> {
    #[inline]
    pub fn new(bounds: Bounds, values: Span<'a>, sums: &'a mut [MaybeUninit<V>]) -> Self {
        let end = bounds(sums.len()).min(values.end);
        let span = Span { start: bounds(0).min(end), end, ..values };
        Segments {
            bounds,
            is_regular: is_regular(bounds, sums.len()),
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

    #[inline(never)]
    pub fn add(&mut self, values: &[V]) {
        let (first, bounds, mut rest) = (self.next, self.bounds, values);
        self.next += values.len();
        if let Some(mut sum) = self.begun.take() {
            let Some((own, later)) = values.split_at_checked(bounds(self.done + 1).wrapping_sub(first)) else {
                return self.begun.insert(sum).extend(values, &[]);
            };
            sum.extend(own, &[]);
            self.sums[self.done].write(sum.finish());
            (self.done, rest) = (self.done + 1, later);
        }
        let (done, start) = (self.done, self.next - rest.len());
        let ends = move |run: usize| bounds(done + 1 + run).wrapping_sub(start);
        let (runs, taken) = sum_runs(rest, ends, self.is_regular, &mut self.sums[done..]);
        self.done += runs;
        if self.done < self.sums.len() {
            self.begun.insert(Sum::new()).extend(&rest[taken..], &[]);
        }
    }

    #[inline]
    pub fn sums(self) -> Option<&'a [V]> {
        self.sums[self.done..].fill(MaybeUninit::new(V::default()));
        // SAFETY: `add` wrote those before `done`.
        Some(unsafe { filled(self.sums) })
    }
}

/// The running sum of one chunk.
pub struct Prefix<V: Number> {
    /// The sums of the chunks before, and of this one so far.
    start: Carry<V>,
    own: Sum<V>,
    /// This is the first of two passes, which wants only the chunk's total.
    is_totalling: bool,
}

/// The running sums of one block.
pub struct PrefixBlock<'a, V: Number> {
    prefix: &'a mut Prefix<V>,
    span: Span<'a>,
    sums: &'a mut [MaybeUninit<V>],
    done: usize,
}

impl<V: Number> Prefix<V> {
    fn new(start: Carry<V>) -> Self {
        Prefix { start, own: Sum::new(), is_totalling: false }
    }

    #[inline]
    pub fn block<'a>(&'a mut self, at: &At, values: Span<'a>, sums: &'a mut [MaybeUninit<V>]) -> PrefixBlock<'a, V> {
        PrefixBlock {
            prefix: self,
            span: Span { start: at.index[0], end: at.index[0] + at.len, ..values },
            sums,
            done: 0,
        }
    }
}

impl<'a, V: Number> PrefixBlock<'a, V> {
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
        // SAFETY: `add` wrote those before `done`.
        (self.done == self.sums.len()).then(|| unsafe { filled(self.sums) })
    }
}

/// The body of a sweep over running sums.
type Body<'a, V, A> = &'a (dyn Fn(&Span, &mut Prefix<V>, &mut A) + Sync);

impl Span<'_> {
    /// As [`Span::sweep`]. Threads take two passes, of which the first finds where each chunk begins.
    pub fn scan<V: Number, A: Accumulators>(&self, body: Body<V, A>) -> A {
        let chunk = self.chunk(true).min(self.end).max(1);
        if chunk >= self.end || is_single() { self.scan_in_order(chunk, body) } else { self.scan_twice(chunk, body) }
    }

    /// One thread needs one pass. It keeps to the chunks, so that the bits are those of several threads.
    fn scan_in_order<V: Number, A: Accumulators>(&self, chunk: usize, body: Body<V, A>) -> A {
        let (mut before, mut sums) = (Carry::default(), A::new());
        for start in (0..self.end).step_by(chunk) {
            let (mut prefix, mut own) = (Prefix::new(before), A::new());
            body(&Span { start, end: self.end.min(start + chunk), ..*self }, &mut prefix, &mut own);
            before.pass(prefix.own);
            sums.merge(own);
        }
        fence();
        sums
    }

    fn scan_twice<V: Number, A: Accumulators>(&self, chunk: usize, body: Body<V, A>) -> A {
        let total = |_, own: &Span| {
            let mut prefix = Prefix { is_totalling: true, ..Prefix::new(Carry::default()) };
            if own.end < self.end {
                body(own, &mut prefix, &mut A::new());
            }
            (prefix.own, Carry::default())
        };
        let mut totals = Partials::new();
        let (chunks, mut before) = (totals.collect(self, chunk, &total), Carry::default());
        for (own, start) in chunks.iter_mut() {
            *start = before;
            before.pass(*own);
        }
        let mut sums = A::new();
        in_chunks(self, chunk, &mut sums, &|index, own, sums| body(own, &mut Prefix::new(chunks[index].1), sums));
        sums
    }
}
