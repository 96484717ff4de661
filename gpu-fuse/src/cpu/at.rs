//! Cuts a span of a sweep into blocks of lanes, and says where each block is.

use super::sweep::Span;
use crate::call::MAX_RANK;
use std::ops::Deref;

/// A block stops at the end of a row this long, so that it can read the row where it lies.
const LONG_ROW: u64 = 48;

/// A block of lanes: `len` elements from `index`.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub len: usize,
    pub(super) extents: &'a [u64],
    pub(super) index: [usize; MAX_RANK],
    pub(super) total: usize,
}

impl At<'_> {
    /// Moves `index` on by `count` elements.
    #[inline]
    pub(super) fn advance(&mut self, count: usize) {
        self.index[0] += count;
        for axis in 1..self.extents.len() {
            let extent = self.extents[axis - 1] as usize;
            let carry = match self.index[axis - 1] {
                index if index < extent => return,
                index if index == extent => 1,
                index => index / extent,
            };
            self.index[axis - 1] -= carry * extent;
            self.index[axis] += carry;
        }
    }

    /// How many elements are left in the current row.
    #[inline]
    pub(super) fn row(&self) -> usize {
        self.extents[0] as usize - self.index[0]
    }
}

/// A block of a sweep that has `RANK` axes before any merge. Knowing that, its offsets need no loop.
pub struct Ranked<'a, const RANK: usize> {
    at: At<'a>,
    is_in_row: bool,
}

impl<const RANK: usize> Ranked<'_, RANK> {
    #[inline(always)]
    pub(super) fn is_in_row(&self) -> bool {
        RANK == 1 || self.is_in_row
    }
}

impl<'a, const RANK: usize> Deref for Ranked<'a, RANK> {
    type Target = At<'a>;

    #[inline(always)]
    fn deref(&self) -> &At<'a> {
        &self.at
    }
}

/// The blocks of a span.
pub struct Blocks<'a, const RANK: usize> {
    block: Ranked<'a, RANK>,
    left: usize,
    most: usize,
}

impl<'a> Span<'a> {
    /// Blocks of at most `most` lanes.
    #[inline(always)]
    pub fn blocks<const RANK: usize>(&self, most: usize) -> Blocks<'a, RANK> {
        let len = if self.start < self.end { self.start } else { 0 };
        let at = At { len, extents: self.extents, index: [0; MAX_RANK], total: self.total };
        Blocks { block: Ranked { at, is_in_row: true }, left: self.end - self.start, most }
    }
}

impl<'a, const RANK: usize> Blocks<'a, RANK> {
    /// The next block. It is lent, since copying what was just written would stall the processor.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<&Ranked<'a, RANK>> {
        if self.left == 0 {
            return None;
        }
        let at = &mut self.block.at;
        if RANK == 1 {
            at.index[0] += at.len;
            at.len = self.left.min(self.most);
        } else {
            self.cut();
        }
        self.left -= self.block.len;
        Some(&self.block)
    }

    #[inline]
    fn cut(&mut self) {
        let at = &mut self.block.at;
        at.advance(at.len);
        at.len = self.left.min(self.most).min(if at.extents[0] >= LONG_ROW { at.row() } else { usize::MAX });
        self.block.is_in_row = at.len <= at.row();
    }
}
