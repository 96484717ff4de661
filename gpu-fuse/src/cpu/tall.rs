//! Shares a *tall* nest among threads: one with few lanes and many terms, such as the column sums of a long table.
//!
//! Cutting its lanes would give work to few threads, and each of those would go through all the rows. So its terms are
//! cut instead. Each chunk gives a partial result for every lane, and those are merged in order.

use super::hints::LINE;
use super::panel::Panel;
use super::sweep::{CHUNK_WORK, PARALLEL_WORK, Span};
use super::terms::Monoids;
use super::threads::parallel;
use crate::kernel::Arguments;
use crate::reduce::{Monoid, Reducer};
use std::mem::MaybeUninit;

/// With fewer terms in a chunk, or more chunks, merging would show in the time.
const FEWEST_TERMS: usize = 512;
const MOST_CHUNKS: usize = 64;

/// How a nest of two sweeps is cut, where the outer has the lanes and the inner is a tile.
#[derive(Clone, Copy)]
pub struct Tall {
    /// The terms of each chunk, if the nest is tall.
    chunk: Option<usize>,
}

impl Tall {
    /// The choice for the domains `lanes` and `terms`. Tiles that go `along_rows` have each lane's terms together.
    #[inline]
    pub fn new(arguments: &Arguments, lanes: usize, terms: usize, along_rows: bool) -> Self {
        let is_small = arguments.work(&arguments.plan.domains[lanes]) < PARALLEL_WORK;
        Tall { chunk: if is_small || along_rows { None } else { chunk(arguments, lanes, terms) } }
    }

    /// The span of the lanes. That of a tall nest counts as too small to cut.
    #[inline(always)]
    pub fn lanes(self, span: Span) -> Span {
        Span { work: if self.chunk.is_some() { 0 } else { span.work }, ..span }
    }

    /// Gives each of the `len` lanes of `results` the reduction of all the `terms`. `reduce` does that for some of them.
    ///
    /// # Safety
    ///
    /// There are `len` lanes, and `reduce` writes all of those that it is given.
    #[inline(always)]
    pub unsafe fn reduce<M: Partials, const N: usize>(
        self,
        terms: &Span,
        (len, results): (usize, M::Lanes),
        panels: &mut [Panel; N],
        reduce: impl Fn(&Span, M::Lanes, &mut [Panel; N]) + Sync,
    ) {
        let Some(chunk) = self.chunk else { return reduce(terms, results, panels) };
        // It is moved, so that what it captures can stay in registers where the nest is not tall.
        let part = move |span: &Span, partials| reduce(span, partials, &mut [Panel::EMPTY; N]);
        // SAFETY: the caller's promise.
        unsafe { in_chunks::<M>(terms, chunk, (len, results), &part) }
    }
}

#[inline(never)]
fn chunk(arguments: &Arguments, lanes: usize, terms: usize) -> Option<usize> {
    let (lanes, terms) = (Span::of(arguments, lanes), Span::of(arguments, terms));
    let chunks = (terms.end / FEWEST_TERMS).min((lanes.work / CHUNK_WORK).min(MOST_CHUNKS as u64) as usize);
    let is_tall = lanes.extents.len() == 1 && chunks >= lanes.end.div_ceil(lanes.chunk(true)).max(2);
    is_tall.then(|| terms.end.div_ceil(chunks).next_multiple_of(FEWEST_TERMS / 4))
}

/// # Safety
///
/// As for [`Tall::reduce`].
#[cold]
#[inline(never)]
unsafe fn in_chunks<M: Partials>(
    terms: &Span,
    chunk: usize,
    (len, results): (usize, M::Lanes),
    reduce: &(dyn Fn(&Span, M::Lanes) + Sync),
) {
    let mut panel = Panel::EMPTY;
    let room = Room::new(&mut panel, terms.end.div_ceil(chunk), M::COUNT, len);
    parallel(room.chunks, &|index| reduce(&terms.part(index, chunk), M::within(room.of(index))));
    // SAFETY: the caller's promise. `reduce` has written the partial results of every chunk.
    unsafe { M::merge(room, results) }
}

/// Where the partial results are: a row of lanes for each reducer of each chunk.
#[derive(Clone, Copy)]
pub struct Room {
    first: *mut MaybeUninit<u64>,
    chunks: usize,
    reducers: usize,
    len: usize,
}

// SAFETY: each chunk writes only its own rows, and none is read until all chunks are done.
unsafe impl Sync for Room {}

impl Room {
    /// It lasts as long as `panel`.
    fn new(panel: &mut Panel, chunks: usize, reducers: usize, len: usize) -> Self {
        let room = Room { first: std::ptr::null_mut(), chunks, reducers, len };
        Room { first: panel.take(chunks * reducers * room.step()), ..room }
    }

    /// From one row to the next. Any value fits a word, and rows share no cache line.
    fn step(self) -> usize {
        self.len.next_multiple_of(LINE / size_of::<u64>())
    }

    fn skip(self, rows: usize) -> Self {
        Room { first: self.first.wrapping_add(rows * self.step()), ..self }
    }

    /// The same, from the rows of that chunk on.
    fn of(self, chunk: usize) -> Self {
        self.skip(chunk * self.reducers)
    }
}

/// The reducers of a tile, as chunks leave their partial results.
pub trait Partials: Monoids {
    const COUNT: usize;

    /// Their lanes in the first rows of `room`.
    fn within(room: Room) -> Self::Lanes;
    /// # Safety
    ///
    /// Every chunk has written its lanes, and `results` has as many.
    unsafe fn merge(room: Room, results: Self::Lanes);
}

impl<M: Monoid + Reducer<In = M::Value, Out = M::Value>> Partials for M {
    const COUNT: usize = 1;

    fn within(room: Room) -> Self::Lanes {
        const { assert!(size_of::<M::Value>() <= size_of::<u64>()) };
        std::ptr::slice_from_raw_parts_mut(room.first.cast(), room.len)
    }

    #[inline(never)]
    unsafe fn merge(room: Room, results: Self::Lanes) {
        for k in 0..room.len {
            let mut total = <M as Reducer>::new();
            // SAFETY: the caller's promise.
            unsafe {
                (0..room.chunks).for_each(|chunk| total.push(M::read(M::within(room.of(chunk)), k), 0));
                M::write(results, k, total.finish());
            }
        }
    }
}

impl<A: Partials, B: Partials> Partials for (A, B) {
    const COUNT: usize = A::COUNT + B::COUNT;

    fn within(room: Room) -> Self::Lanes {
        (A::within(room), B::within(room.skip(A::COUNT)))
    }

    unsafe fn merge(room: Room, results: Self::Lanes) {
        // SAFETY: the caller's promise.
        unsafe {
            A::merge(room, results.0);
            B::merge(room.skip(A::COUNT), results.1);
        }
    }
}
