//! Cuts a sweep into chunks for threads.
//!
//! The cuts depend on extents and strides alone, and chunks are merged in order, so a reduction has the same bits
//! however many threads there are.

use super::hints::{LINE, NONTEMPORAL_BYTES, PREFETCHED, PREFETCHED_LANES, fence};
use super::order::{LONG_ROW, Order, WIDE_ROW};
use super::threads::{MAX_RESULTS, is_single, parallel_map};
use crate::contract::{DomainKind, MAX_LANES};
use crate::kernel::Arguments;
use crate::kernel::plan::{Domain, Use};
use crate::lanes::count_up;
use crate::reduce::Reducer;

/// The least work that pays for waking a thread, and the least in a chunk. The unit of work is the cost of one load.
pub(super) const PARALLEL_WORK: u64 = 1 << 17;
pub(super) const CHUNK_WORK: u64 = 1 << 15;
// `Span::sweep` has no fence after a small sweep, so that must be too small for non-temporal stores.
const _: () = assert!(PARALLEL_WORK as usize * size_of::<u64>() < NONTEMPORAL_BYTES);
const MAX_CHUNKS: usize = MAX_RESULTS;
/// With fewer rows than this, threads share each row instead.
pub(super) const FEW_ROWS: u64 = 8;
/// The fewest lanes for a chunk in which each has a long row.
pub(super) const FEWEST_STREAMS: u64 = 8;
/// Bands of rows are made lower if there would be fewer than this.
const FEW_CHUNKS: u64 = 16;
/// A block of strided lanes should span about so much memory, within these bounds.
const CACHED_BYTES: usize = 32 << 10;
const FEWEST_STRIDED_LANES: usize = 64;
const MOST_STRIDED_LANES: usize = 256;

/// The reducers of a sweep: none, one, or a balanced tree of pairs.
///
/// These methods are not `inline(always)`. An unoptimised build would then have a copy of every subtree on the stack.
pub trait Accumulators: Copy + Send {
    fn empty() -> Self;
    fn absorb(&mut self, later: &Self);
}

impl Accumulators for () {
    fn empty() {}
    fn absorb(&mut self, (): &()) {}
}

impl<R: Reducer> Accumulators for R {
    #[inline]
    fn empty() -> Self {
        R::new()
    }

    #[inline]
    fn absorb(&mut self, later: &Self) {
        self.merge(*later);
    }
}

impl<A: Accumulators, B: Accumulators> Accumulators for (A, B) {
    #[inline]
    fn empty() -> Self {
        (A::empty(), B::empty())
    }

    #[inline]
    fn absorb(&mut self, later: &Self) {
        self.0.absorb(&later.0);
        self.1.absorb(&later.1);
    }
}

/// A range of a sweep's elements.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    /// Innermost first.
    pub(super) extents: &'a [u64],
    pub(super) start: usize,
    pub(super) end: usize,
    /// How many elements the sweep visits, counting the sweeps round it.
    pub(super) total: usize,
    /// Roughly what the whole sweep costs, in loads.
    pub(super) work: u64,
    pub(super) order: Order,
}

impl<'a> Span<'a> {
    /// All of a sweep of the domain `index`.
    #[inline(always)]
    pub fn of(arguments: &'a Arguments, index: usize) -> Self {
        let domain = &arguments.plan.domains[index];
        let (end, total) = (arguments.count(domain) as usize, arguments.words[domain.words.total()] as usize);
        let extents = arguments.extents(domain);
        let order = if extents.len() > 1 { arguments.order(domain) } else { Order::Rows };
        Span { extents, start: 0, end, total, work: arguments.work(domain), order }
    }

    /// What [`Span::resized`] needs of the domain `index`, whose extents move: the work and the total of one element.
    #[inline]
    pub fn unit(arguments: &'a Arguments, index: usize) -> Self {
        let all = Span::of(arguments, index);
        let typical = arguments.typical_count(&arguments.plan.domains[index]).max(1);
        Span { total: all.total / typical as usize, work: all.work.div_ceil(typical), ..all }
    }

    /// All of a sweep whose extents have moved to these.
    #[inline(always)]
    pub fn resized<const RANK: usize>(&self, extents: &'a [u64; RANK]) -> Self {
        let mut end = 1;
        count_up!(axis < RANK => end *= extents[axis] as usize);
        let (total, work) = (self.total.saturating_mul(end), self.work.saturating_mul(end as u64));
        Span {
            extents: &extents[..if RANK == 1 { 1 } else { self.extents.len() }],
            start: 0,
            end,
            total,
            work,
            order: self.order,
        }
    }

    /// The most lanes for a block of the domain `index`, which has sweeps or loops within it. Those go through the same
    /// strided memory again and again, so that should fit the first cache.
    #[inline]
    pub fn nested_lanes(arguments: &Arguments, index: usize, most: usize) -> usize {
        let bytes = |it: &Use| {
            let size = arguments.size(it);
            match arguments.stride(it.strides, 0).unsigned_abs() {
                0 | 1 => 0,
                stride if stride < LONG_ROW => stride as usize * size,
                _ => LINE,
            }
        };
        match arguments.plan.domains[index].uses.iter().map(bytes).sum() {
            0 => most,
            bytes => most.min(1 << (CACHED_BYTES / bytes).clamp(FEWEST_STRIDED_LANES, MOST_STRIDED_LANES).ilog2()),
        }
    }

    /// The same span, for a sweep whose lanes go to tiles. Some of those may go `along_rows`.
    #[inline]
    pub fn for_tiles(&self, along_rows: bool) -> Self {
        let order = match self.extents {
            _ if along_rows => Order::Streams,
            [row, _, ..] if *row >= WIDE_ROW => Order::Strips,
            _ => self.order,
        };
        Span { order, ..*self }
    }

    /// Chunk `index` of a whole sweep, whose chunks have `chunk` elements.
    #[inline]
    pub(super) fn part(&self, index: usize, chunk: usize) -> Self {
        Span { start: index * chunk, end: self.end.min((index + 1) * chunk), ..*self }
    }

    /// How many elements it has.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.end - self.start
    }

    /// Runs `body` on every element of a whole sweep, and returns what it has accumulated. `has_lanes` says that it
    /// goes in blocks. If not, it goes one row at a time, and a sweep nested in it has the lanes.
    #[inline(always)]
    pub fn sweep<A: Accumulators>(&self, has_lanes: bool, body: &(dyn Fn(&Span, &mut A) + Sync)) -> A {
        let mut sums = A::empty();
        // A sweep this small has non-temporal stores only if it is nested in a large one, and that one fences them.
        if self.work < PARALLEL_WORK {
            body(self, &mut sums)
        } else {
            self.share(has_lanes, &mut sums, body)
        }
        sums
    }

    /// As [`Span::sweep`], for plain loops. `body` gets the `words` as a parameter, which shows the optimiser that its
    /// stores leave them alone. A small sweep calls it directly, so that what it captures can stay in registers.
    #[inline(always)]
    pub fn sweep_plainly<A: Accumulators, F>(self, words: &[u64], body: F) -> A
    where
        F: Fn(&Span, &[u64], &mut A) + Copy + Sync,
    {
        let (mut small, mut large) = (A::empty(), A::empty());
        if self.work < PARALLEL_WORK {
            body(&self, words, &mut small);
            return small;
        }
        Span::share(&{ self }, true, &mut large, &move |span, sums| body(span, words, sums));
        large
    }

    #[inline(never)]
    fn share<A: Accumulators>(&self, has_lanes: bool, sums: &mut A, body: &(dyn Fn(&Span, &mut A) + Sync)) {
        match self.chunk(has_lanes) {
            // Without accumulators, no bit depends on the cuts.
            chunk if chunk < self.end && !(size_of::<A>() == 0 && is_single()) => {
                in_chunks(self, chunk, sums, &|_, span, sums| body(span, sums))
            }
            _ => {
                body(self, sums);
                fence();
            }
        }
    }

    /// The most lanes for a block whose loads prefetch.
    #[inline(always)]
    pub fn prefetched_lanes(&self, most: usize) -> usize {
        if self.total >= PREFETCHED { most.min(PREFETCHED_LANES) } else { most }
    }

    /// How many elements a chunk of a whole sweep has. It is `usize::MAX` if the sweep is not to be cut: it is small,
    /// or it has a few long rows, whose nested sweeps are cut instead.
    #[inline]
    pub(super) fn chunk(&self, has_lanes: bool) -> usize {
        let (count, work) = (self.end as u64, self.work);
        if work < PARALLEL_WORK || !has_lanes && count < FEW_ROWS && work / count >= PARALLEL_WORK {
            return usize::MAX;
        }
        let chunk = count.div_ceil((work / CHUNK_WORK).min(MAX_CHUNKS as u64));
        // A chunk is a whole number of the largest blocks. A short sweep rounds to less, so that it still has two
        // chunks.
        let whole = match self.order {
            _ if !has_lanes => 1,
            Order::Streams => FEWEST_STREAMS,
            _ => (count / 2).next_power_of_two().clamp(16, MAX_LANES as u64),
        };
        let band = (count / self.extents[0] / FEW_CHUNKS).clamp(1, self.order.band() as u64);
        let is_banded = has_lanes && band > 1;
        chunk.next_multiple_of(if is_banded { band * self.extents[0] } else { whole }) as usize
    }
}

/// The extents of a sweep after merging, innermost first. `lengths` has those that move, in their places before
/// merging. `extents` and `origins` are where the domain's words of those names begin.
#[inline(always)]
pub fn moved_extents<const RANK: usize>(
    words: &[u64],
    extents: usize,
    origins: usize,
    lengths: [usize; RANK],
) -> [u64; RANK] {
    let mut moved = [lengths[0] as u64; RANK];
    count_up!(axis < if RANK == 1 { 0 } else { RANK } => {
        moved[axis] = words[extents + axis];
        count_up!(origin < RANK => if words[origins + axis] == origin as u64 + 1 {
            moved[axis] = lengths[origin] as u64;
        });
    });
    moved
}

/// What is run on a chunk, given its number and its elements.
type ChunkWork<'a, T> = &'a (dyn Fn(usize, &Span) -> T + Sync);

/// Runs `work` on each chunk of `span`, on all threads. Then gives `finish` the results, in order.
pub(super) fn map_chunks<T: Copy + Send>(
    span: &Span,
    chunk: usize,
    work: ChunkWork<T>,
    finish: &mut dyn FnMut(&mut [T]),
) {
    parallel_map(span.end.div_ceil(chunk), |index| work(index, &span.part(index, chunk)), finish)
}

impl Arguments<'_> {
    /// Fills in the two words that each domain has for the CPU, which become a [`Span`]'s `total` and `work`.
    #[inline]
    pub(crate) fn estimate_work(&mut self) {
        for domain in self.plan.domains {
            // A nested sweep runs once for each element of its parent. The values of a collective are
            // the exception: each is visited once in all.
            let parent = domain.parent.filter(|_| domain.kind != DomainKind::Values);
            let outer = parent.map_or(1, |parent| self.words[self.plan.domains[parent].words.total()]);
            self.words[domain.words.total()] = self.typical_count(domain).saturating_mul(outer);
        }
        // Backwards, so that a domain has had its children's work added before it adds its own to its parent's.
        for domain in self.plan.domains.iter().rev() {
            let word = domain.words.work();
            let work = self.words[word].saturating_add(self.typical_count(domain).saturating_mul(domain.cost as u64));
            self.words[word] = work;
            if let Some(parent) = domain.parent.map(|parent| &self.plan.domains[parent]) {
                let all =
                    work.saturating_mul(if domain.kind == DomainKind::Values { 1 } else { self.typical_count(parent) });
                self.words[parent.words.work()] = self.work(parent).saturating_add(all);
            }
        }
    }

    /// How many elements a sweep of `domain` has, if each extent that moves is half of what it can be.
    #[inline]
    fn typical_count(&self, domain: &Domain) -> u64 {
        self.count(domain).div_ceil(1 << domain.moving.count_ones())
    }

    /// Roughly what a sweep of `domain` costs, in loads.
    #[inline]
    pub(super) fn work(&self, domain: &Domain) -> u64 {
        self.words[domain.words.work()]
    }
}

/// Runs `body` on each chunk of `span`, on all threads, and merges what they accumulate into `total`, in order.
#[inline(never)]
pub(super) fn in_chunks<A: Accumulators>(
    span: &Span,
    chunk: usize,
    total: &mut A,
    body: &(dyn Fn(usize, &Span, &mut A) + Sync),
) {
    let work = |index: usize, span: &Span| {
        let mut sums = A::empty();
        body(index, span, &mut sums);
        fence();
        sums
    };
    map_chunks(span, chunk, &work, &mut |chunks| chunks.iter().for_each(|sums| total.absorb(sums)));
}
