//! Many reductions side by side.

use super::{Loops, MAX_CELLS, Reducer};
use crate::cpu::simd::Isa;
use std::mem::MaybeUninit;

/// Up to `B` independent reductions, vectorised across the lanes, for column sums and short rows.
#[repr(C, align(64))]
pub struct Lanes<R: Reducer, const B: usize> {
    /// Field `c` of lane `k` is at `c * len + k`. The first push initialises them, so a new value is free to move.
    cells: MaybeUninit<[[R::Cell; B]; MAX_CELLS]>,
    len: usize,
    pushes: usize,
}

impl<R: Reducer, const B: usize> Lanes<R, B> {
    /// `len` reductions of nothing; at most `B`.
    #[inline(always)]
    pub fn new(len: usize) -> Self {
        assert!(len <= B, "more lanes than a block has");
        Self { cells: MaybeUninit::uninit(), len, pushes: 0 }
    }

    /// Gives one element to each lane.
    #[inline(always)]
    pub fn push(&mut self, xs: &[R::In], position: usize) {
        assert!(xs.len() == self.len, "blocks differ in length");
        // SAFETY: the array has room for `MAX_CELLS * B` cells, and `len <= B`.
        let cells = unsafe { std::slice::from_raw_parts_mut(self.cells.as_mut_ptr().cast(), MAX_CELLS * self.len) };
        <R::In as Loops<R>>::push_lanes(&mut Columns { cells, pushes: self.pushes }, xs, position);
        self.pushes += 1;
    }

    /// Writes each lane's result.
    #[inline(always)]
    pub fn finish(&self, out: &mut [MaybeUninit<R::Out>]) {
        assert!(out.len() == self.len, "blocks differ in length");
        if self.pushes == 0 {
            return out.fill(MaybeUninit::new(R::new().finish()));
        }
        // SAFETY: the first push initialised this many cells.
        let cells = unsafe { std::slice::from_raw_parts(self.cells.as_ptr().cast(), R::CELLS * self.len) };
        <R::In as Loops<R>>::finish_lanes(&Results { cells, pushes: self.pushes }, out);
    }
}

/// [`Lanes`] without its capacity, about to take a push.
pub struct Columns<'a, R: Reducer> {
    cells: &'a mut [MaybeUninit<R::Cell>],
    pushes: usize,
}

impl<R: Reducer> Columns<'_, R> {
    #[inline(always)]
    pub(super) fn push(&mut self, isa: Isa, xs: &[R::In], position: usize) {
        let (len, pushes) = (xs.len(), self.pushes);
        assert!(self.cells.len() == MAX_CELLS * len);
        if pushes == 0 {
            for c in 0..R::CELLS {
                self.cells[c * len..][..len].fill(MaybeUninit::new(R::new().to_cells()[c]));
            }
        }
        let first = self.cells.as_mut_ptr().cast::<R::Cell>();
        for (k, &x) in xs.iter().enumerate() {
            // SAFETY: the first push initialised `R::CELLS * len` cells, and `k < len`.
            let mut lane = unsafe { load::<R>(first, len, k, pushes) };
            lane.step(isa, x, position);
            let cells = lane.to_cells();
            for (c, &cell) in cells[..R::CELLS].iter().enumerate() {
                // SAFETY: the lane was just loaded from here.
                unsafe { first.add(c * len + k).write(cell) };
            }
        }
    }
}

/// [`Lanes`] without its capacity, after at least one push.
pub struct Results<'a, R: Reducer> {
    cells: &'a [R::Cell],
    pushes: usize,
}

impl<R: Reducer> Results<'_, R> {
    #[inline(always)]
    pub(super) fn finish(&self, isa: Isa, out: &mut [MaybeUninit<R::Out>]) {
        let len = out.len();
        assert!(self.cells.len() == R::CELLS * len);
        for (k, out) in out.iter_mut().enumerate() {
            // SAFETY: there are `R::CELLS * len` cells, and `k < len`.
            out.write(unsafe { load::<R>(self.cells.as_ptr(), len, k, self.pushes) }.result(isa));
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
    for (c, cell) in cells[..R::CELLS].iter_mut().enumerate() {
        // SAFETY: in bounds and initialised, by the contract.
        *cell = unsafe { first.add(c * len + k).read() };
    }
    R::from_cells(cells, pushes)
}
