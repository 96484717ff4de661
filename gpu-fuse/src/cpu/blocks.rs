//! Cuts a span of a sweep into blocks of lanes, and says where each block is.

use super::sweep::Span;
use crate::contract::MAX_RANK;
use std::ops::Deref;

/// Where rows are at least this long, a block stops at the end of its row, so that it can use the row where it lies.
/// Shorter rows would make blocks too small, so there a block spans several rows and is copied.
const LONG_ROW: u64 = 48;

/// A block of lanes: `len` elements from `index`.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub len: usize,
    /// The sweep's extents after merging, and the index of the first lane. Both have the innermost axis first.
    pub(super) extents: &'a [u64],
    pub(super) index: [usize; MAX_RANK],
    /// As in [`Span`]. It tells whether the sweep is too large for the caches.
    pub(super) total: usize,
}

impl Block<'_> {
    /// Moves `index` on by `count` elements, carrying from each axis into the next. It divides only if it must.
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

/// A block whose sweep has `RANK` axes before any are merged. With that a constant, the loop that sums an offset
/// unrolls.
pub struct RankedBlock<'a, const RANK: usize> {
    at: Block<'a>,
    /// All its lanes are in one row.
    is_in_row: bool,
}

impl<const RANK: usize> RankedBlock<'_, RANK> {
    #[inline(always)]
    pub(super) fn is_in_row(&self) -> bool {
        RANK == 1 || self.is_in_row
    }
}

impl<'a, const RANK: usize> Deref for RankedBlock<'a, RANK> {
    type Target = Block<'a>;

    #[inline(always)]
    fn deref(&self) -> &Block<'a> {
        &self.at
    }
}

/// The blocks of a span.
pub struct Blocks<'a, const RANK: usize> {
    block: RankedBlock<'a, RANK>,
    /// The elements after the current block, and the most lanes that a block may have.
    left: usize,
    most: usize,
}

impl<'a, const RANK: usize> Blocks<'a, RANK> {
    /// Blocks of at most `most` lanes.
    #[inline(always)]
    pub fn new(span: &Span<'a>, most: usize) -> Self {
        // It begins with a made-up block that covers all before the span, so the first `advance` lands on its start.
        let len = if span.start < span.end { span.start } else { 0 };
        let at = Block { len, extents: span.extents, index: [0; MAX_RANK], total: span.total };
        Blocks { block: RankedBlock { at, is_in_row: true }, left: span.end - span.start, most }
    }

    /// The next block. It is returned by reference: a copy would load, in wide pieces, fields that were just stored one
    /// by one, and that stalls the processor.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<&RankedBlock<'a, RANK>> {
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
