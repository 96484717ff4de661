//! What every reduction implements, and the two ways to run one on a block: along its lanes, or one in each lane.

use crate::lanes::{count_up, disguised};
use crate::number::Value;
use crate::simd::Isa;
use std::hint::black_box;
use std::mem::MaybeUninit;

/// The most cells that a reducer's state takes in [`LaneReducer`].
pub(super) const MAX_CELLS: usize = 5;

/// The state of one reduction.
///
/// A reducer implements the methods that have no default. `Arg` in `order.rs` is a short example.
///
/// `table.rs` compiles `step`, `block` and `result` once for each instruction set, as the element type's `Loops`.
/// Every method is `#[inline(always)]`, since code that is not inlined there uses only the baseline instructions.
pub trait Reducer: Copy + Send + Sync + 'static {
    /// The type of its elements.
    type In: Value + Loops<Self>;
    /// The type of its result.
    type Out: Value;

    /// Whether the positions of its elements matter to it.
    const FINDS_POSITION: bool = false;

    /// The reduction of nothing.
    fn new() -> Self;
    /// Takes one element. It has no branches, so that it vectorises when each lane has a reducer of its own.
    fn step(&mut self, isa: Isa, x: Self::In, position: usize);
    /// [`Reducer::step`], where it has taken some elements, all at lower positions.
    #[inline(always)]
    fn step_on(&mut self, isa: Isa, x: Self::In, position: usize) {
        self.step(isa, x, position);
    }
    /// Takes a block of at most `MAX_LANES` elements, which may be empty. `fold.rs` has vectorised loops for this.
    /// Only `ArgMin` and `ArgMax` need `positions`: one for each element, in any order.
    fn block(&mut self, isa: Isa, xs: &[Self::In], positions: &[usize]);
    /// Takes all that another has taken.
    fn merge(&mut self, later: Self);
    /// The reduction of all that it has taken.
    fn result(self, isa: Isa) -> Self::Out;

    /// The type of the fields that [`LaneReducer`] keeps an array of each.
    type Cell: Value;
    /// How many of the cells matter.
    const CELLS: usize;
    /// Its fields, padded by `cells`.
    fn to_cells(self) -> [Self::Cell; MAX_CELLS];
    /// Undoes `to_cells`, given how many elements were taken.
    fn from_cells(cells: [Self::Cell; MAX_CELLS], count: usize) -> Self;

    /// Takes one element of a plain loop's piece. It may leave that in `partial`, which begins as zero for each piece.
    #[inline(always)]
    fn gather(&mut self, _partial: &mut Self::In, x: Self::In, position: usize) {
        self.push(x, position);
    }
    /// Takes what a piece has left in `partial`.
    #[inline(always)]
    fn settle(&mut self, _partial: Self::In) {}

    /// [`Reducer::step`], with the baseline instructions.
    #[inline(always)]
    fn push(&mut self, x: Self::In, position: usize) {
        self.step(Isa::Baseline, x, position);
    }

    /// [`Reducer::block`], with the best instructions that the CPU has.
    #[inline(always)]
    fn extend(&mut self, xs: &[Self::In], positions: &[usize]) {
        <Self::In as Loops<Self>>::extend_reducer(self, xs, positions);
    }

    /// [`Reducer::result`], with the baseline instructions.
    #[inline(always)]
    fn finish(self) -> Self::Out {
        self.result(Isa::Baseline)
    }
}

/// A reducer whose partial results are elements again, so that a tile can keep them in registers.
pub trait Monoid {
    /// What it combines.
    type Value: Value;

    /// The result of no values.
    fn identity() -> Self::Value;
    /// The result of two.
    fn combine(a: Self::Value, b: Self::Value) -> Self::Value;
}

/// Pads a reducer's fields to the common length.
#[inline(always)]
pub(super) fn cells<C: Value, const N: usize>(fields: [C; N]) -> [C; MAX_CELLS] {
    let mut cells = [C::default(); MAX_CELLS];
    count_up!(c < N => cells[c] = fields[c]);
    cells
}

/// The compiled loops of the reducer `R`, found through its element type.
pub trait Loops<R: Reducer> {
    /// [`Reducer::extend`].
    fn extend_reducer(reducer: &mut R, xs: &[R::In], positions: &[usize]);
    /// [`LaneReducer::push`].
    fn push_lanes(lanes: &mut LaneReducer<'_, R>, xs: &[R::In], position: usize);
    /// [`LaneReducer::finish`].
    fn finish_lanes(lanes: &LaneReducer<'_, R>, out: &mut [MaybeUninit<R::Out>]);
}

/// One reduction for each lane of a block, vectorised across the lanes, for column sums and short rows.
///
/// It borrows room for a reducer in each lane, but lays that out field by field: cell `c` of lane `k` is at
/// `c * len + k`. The first push initialises the cells.
pub struct LaneReducer<'a, R: Reducer> {
    room: &'a mut [MaybeUninit<R>],
    pushes: usize,
    /// The greatest position so far.
    furthest: usize,
}

impl<'a, R: Reducer> LaneReducer<'a, R> {
    /// A reduction of nothing for each lane of `room`.
    #[inline(always)]
    pub fn new(room: &'a mut [MaybeUninit<R>]) -> Self {
        const {
            let fits = R::CELLS * size_of::<R::Cell>() <= size_of::<R>() && align_of::<R::Cell>() <= align_of::<R>();
            assert!(fits, "a reducer's cells take no more room than the reducer");
        }
        Self { room, pushes: 0, furthest: 0 }
    }

    /// Gives one element to each lane.
    #[inline(always)]
    pub fn push(&mut self, xs: &[R::In], position: usize) {
        <R::In as Loops<R>>::push_lanes(self, xs, position);
    }

    /// Writes each lane's result.
    #[inline(always)]
    pub fn finish(&self, out: &mut [MaybeUninit<R::Out>]) {
        <R::In as Loops<R>>::finish_lanes(self, out);
    }

    /// Defines [`LaneReducer::push`].
    #[inline(always)]
    pub(super) fn step(&mut self, isa: Isa, xs: &[R::In], position: usize) {
        if R::FINDS_POSITION && position > self.furthest && self.pushes > 0 {
            self.step_each(
                xs,
                #[inline(always)]
                |lane, x| lane.step_on(isa, x, position),
            );
        } else {
            self.step_each(
                xs,
                #[inline(always)]
                |lane, x| lane.step(isa, x, position),
            );
        }
        self.furthest = self.furthest.max(position);
    }

    #[inline(always)]
    fn step_each(&mut self, xs: &[R::In], step: impl Fn(&mut R, R::In)) {
        let (len, pushes, first) = (xs.len(), self.pushes, self.room.as_mut_ptr().cast::<R::Cell>());
        assert!(len == self.room.len(), "blocks differ in length");
        self.pushes += 1;
        if pushes == 0 {
            // SAFETY: `new` has checked that the room holds so many cells.
            let cells = unsafe { std::slice::from_raw_parts_mut(first.cast(), R::CELLS * len) };
            for c in 0..R::CELLS {
                cells[c * len..][..len].fill(MaybeUninit::new(R::new().to_cells()[c]));
            }
        }
        let zero = black_box(0);
        count_up!(k < len => {
            // SAFETY: the first push initialised `R::CELLS * len` cells, and `k < len`.
            let mut lane = unsafe { load::<R>(first, len, k, pushes) };
            step(&mut lane, xs[k]);
            let cells = lane.to_cells();
            // SAFETY: the lane was just loaded from here.
            count_up!(c < R::CELLS => unsafe { *first.add(c * len + k) = disguised(cells[c], zero) })
        });
    }

    /// Defines [`LaneReducer::finish`].
    #[inline(always)]
    pub(super) fn results(&self, isa: Isa, out: &mut [MaybeUninit<R::Out>]) {
        let (len, pushes, first) = (out.len(), self.pushes, self.room.as_ptr().cast::<R::Cell>());
        assert!(len == self.room.len(), "blocks differ in length");
        if pushes == 0 {
            return out.fill(MaybeUninit::new(R::new().finish()));
        }
        for (k, out) in out.iter_mut().enumerate() {
            // SAFETY: the first push initialised `R::CELLS * len` cells, and `k < len`.
            out.write(unsafe { load::<R>(first, len, k, pushes) }.result(isa));
        }
    }
}

/// Gathers lane `k`. A bounds check here would keep the loops from vectorising.
///
/// # Safety
///
/// `first` points to `R::CELLS * len` initialised cells, and `k < len`.
#[inline(always)]
unsafe fn load<R: Reducer>(first: *const R::Cell, len: usize, k: usize, pushes: usize) -> R {
    let mut cells = [R::Cell::default(); MAX_CELLS];
    // SAFETY: by the caller's promise, these cells are in bounds and initialised.
    count_up!(c < R::CELLS => cells[c] = unsafe { *first.add(c * len + k) });
    R::from_cells(cells, pushes)
}
