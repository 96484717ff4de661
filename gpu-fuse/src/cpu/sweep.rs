//! Cuts a sweep into chunks for threads.
//!
//! The cuts depend on extents and strides alone, and chunks are merged in order, so a reduction has the same bits
//! however many threads there are.

use super::block::MAX_LANES;
use super::reduce::Reducer;
use super::stream::{PREFETCHED, PREFETCHED_LANES, STREAMED_BYTES, fence};
use super::threads::parallel;
use crate::call::Frame;
use crate::call::plan::{Class, Role};
use crate::number::Value;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;

/// In loads: the least work that pays for waking a thread, and the least in a chunk.
const PARALLEL_WORK: u64 = 1 << 17;
const CHUNK_WORK: u64 = 1 << 15;
const _: () = assert!(PARALLEL_WORK as usize * size_of::<u64>() < STREAMED_BYTES);
pub(super) const MAX_CHUNKS: usize = 256;
/// With fewer rows than this, threads share each row instead.
const FEW_ROWS: u64 = 8;

/// The accumulators of a sweep, as nested pairs.
pub trait Accumulators: Copy + Send {
    fn new() -> Self;
    fn merge(&mut self, later: Self);
}

impl Accumulators for () {
    fn new() {}
    fn merge(&mut self, (): ()) {}
}

impl<R: Reducer, Rest: Accumulators> Accumulators for (R, Rest) {
    #[inline(always)]
    fn new() -> Self {
        (R::new(), Rest::new())
    }

    #[inline(always)]
    fn merge(&mut self, later: Self) {
        self.0.merge(later.0);
        self.1.merge(later.1);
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
}

impl Span<'_> {
    /// Runs `body` on every element of a whole sweep, and returns what it has accumulated.
    #[inline(always)]
    pub fn sweep<A: Accumulators>(&self, has_lanes: bool, body: &(dyn Fn(&Span, &mut A) + Sync)) -> A {
        let mut sums = A::new();
        // With so little work, stores stream only within a larger sweep, which fences them.
        if self.work < PARALLEL_WORK {
            body(self, &mut sums)
        } else {
            self.share(has_lanes, &mut sums, body)
        }
        sums
    }

    #[inline(never)]
    fn share<A: Accumulators>(&self, has_lanes: bool, sums: &mut A, body: &(dyn Fn(&Span, &mut A) + Sync)) {
        match self.chunk(has_lanes) {
            chunk if chunk < self.end => in_chunks(self, chunk, sums, &|_, span, sums| body(span, sums)),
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

    /// How many elements a chunk of a whole sweep has.
    #[inline]
    pub(super) fn chunk(&self, has_lanes: bool) -> usize {
        let (count, work) = (self.end as u64, self.work);
        if work < PARALLEL_WORK || !has_lanes && count < FEW_ROWS && work / count >= PARALLEL_WORK {
            return usize::MAX;
        }
        let chunk = count.div_ceil((work / CHUNK_WORK).min(MAX_CHUNKS as u64));
        // Whole blocks, unless that would leave threads idle.
        let whole = if has_lanes { (count / 2).next_power_of_two().clamp(16, MAX_LANES as u64) } else { 1 };
        chunk.next_multiple_of(whole) as usize
    }
}

/// What the chunks of a sweep return.
pub(super) struct Partials<T>([UnsafeCell<MaybeUninit<T>>; MAX_CHUNKS]);

// SAFETY: each chunk writes only its own.
unsafe impl<T: Send> Sync for Partials<T> {}

impl<T: Copy + Send> Partials<T> {
    /// Runs `work` on each chunk of `span`, and returns what it gives, in order.
    pub(super) fn collect(&mut self, span: &Span, chunk: usize, work: &(dyn Fn(usize, &Span) -> T + Sync)) -> &mut [T] {
        let (chunks, this) = (span.end.div_ceil(chunk), &*self);
        parallel(chunks, &|index| {
            let value = work(index, &Span { start: index * chunk, end: span.end.min((index + 1) * chunk), ..*span });
            // SAFETY: each task runs once, so nothing else touches this cell.
            unsafe { (*this.0[index].get()).write(value) };
        });
        // SAFETY: these cells have been written, and have the layout of `T`.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), chunks) }
    }

    pub(super) const fn new() -> Self {
        Partials([const { UnsafeCell::new(MaybeUninit::uninit()) }; MAX_CHUNKS])
    }
}

impl Frame<'_> {
    /// A host value.
    #[inline(always)]
    pub fn argument<V: Value>(&self, word: usize) -> V {
        V::from_word(self.words[word])
    }

    /// All of a sweep.
    #[inline]
    pub fn span(&self, class: usize) -> Span<'_> {
        let class = &self.plan.classes[class];
        let (end, total) = (self.count(class) as usize, self.words[class.word as usize + 2] as usize);
        Span { extents: self.extents(class), start: 0, end, total, work: self.work(class) }
    }

    /// Fills in each class's two words for the CPU: its total, and its work. Children come after their parents.
    #[inline]
    pub(crate) fn estimate_work(&mut self) {
        for class in self.plan.classes {
            // Segments share out their values, and do not each visit all.
            let parent = class.parent.filter(|_| class.role != Role::Values);
            let outer = parent.map_or(1, |parent| self.words[self.plan.classes[parent].word as usize + 2]);
            self.words[class.word as usize + 2] = self.count(class).saturating_mul(outer);
        }
        for class in self.plan.classes.iter().rev() {
            let word = class.word as usize + 1;
            let work = self.words[word].saturating_add(self.count(class).saturating_mul(class.cost as u64));
            self.words[word] = work;
            if let Some(parent) = class.parent.map(|parent| &self.plan.classes[parent]) {
                let all = work.saturating_mul(if class.role == Role::Values { 1 } else { self.count(parent) });
                self.words[parent.word as usize + 1] = self.work(parent).saturating_add(all);
            }
        }
    }

    /// Roughly what a sweep of `class` costs, in loads.
    #[inline]
    fn work(&self, class: &Class) -> u64 {
        self.words[class.word as usize + 1]
    }

    /// The depth, to `deepest`, at which the nest of class `index` should have its lanes: where they are many, and
    /// next to each other in memory.
    pub fn lane_depth(&self, index: usize, deepest: usize) -> usize {
        /// In loads, what a block costs besides its lanes, and what a lane costs that must be gathered.
        const BLOCK: f32 = 160.0;
        const GATHER: f32 = 6.0;
        let longest = |&index: &usize| {
            self.plan.children(index).max_by_key(|(_, child)| self.work(child)).map(|(child, _)| child)
        };
        let cost = |index: usize| {
            let class = &self.plan.classes[index];
            // Rows that cannot be merged are loaded one by one.
            let run = self.extents(class)[0].clamp(1, MAX_LANES as u64) as f32;
            BLOCK / run + GATHER * self.leaps(class, 0) as f32 / class.uses.len().max(1) as f32
        };
        let costs = std::iter::successors(Some(index), longest).take(deepest + 1).map(cost).enumerate();
        costs.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(depth, _)| depth)
    }
}

#[inline(never)]
pub(super) fn in_chunks<A: Accumulators>(
    span: &Span,
    chunk: usize,
    total: &mut A,
    body: &(dyn Fn(usize, &Span, &mut A) + Sync),
) {
    let work = |index: usize, span: &Span| {
        let mut sums = A::new();
        body(index, span, &mut sums);
        fence();
        sums
    };
    Partials::new().collect(span, chunk, &work).iter().for_each(|&sums| total.merge(sums));
}
