//! Cuts a span of a sweep into blocks of lanes, and says where each block is.

use super::order::{Order, PATCH_ROWS};
use super::sweep::Span;
use crate::contract::MAX_RANK;
use std::ops::{Deref, Range};

/// How many stretches of a row a folded block takes at once. Memory delivers a few streams faster than one.
pub(super) const STRETCHES: usize = 4;
/// A stretch is a multiple of this many elements, so that its loop has no remainder.
const STRETCH_UNIT: usize = 32;
/// What is left of a row takes a block of its own, which a row with shorter stretches would not gain back.
const SHORTEST_STRETCH: usize = 256;

/// A block of lanes: `len` elements from `index`.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub len: usize,
    /// The sweep's extents after merging, and the index of the first lane. Both have the innermost axis first.
    pub(super) extents: &'a [u64],
    pub(super) index: [usize; MAX_RANK],
    /// As in [`Span`]. It tells whether the sweep is too large for the caches.
    pub(super) total: usize,
    /// Unless this is zero, the block is a *patch*: so many elements of each of some consecutive rows.
    pub(super) width: usize,
}

impl<'a> Block<'a> {
    /// All of a sweep of one axis.
    #[inline]
    pub(super) fn whole(extent: &'a [u64; 1]) -> Self {
        Block { len: extent[0] as usize, extents: extent, index: [0; MAX_RANK], total: 0, width: 0 }
    }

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

    /// How many lanes could follow each other in the current row.
    #[inline]
    pub(super) fn row(&self) -> usize {
        if self.width > 0 { self.width } else { self.extents[0] as usize - self.index[0] }
    }

    /// Drops the lanes that are in the first rows. If those are several, they are whole.
    #[inline]
    pub(super) fn skip_rows(&mut self, rows: usize) {
        let lanes = rows * self.row().min(self.len);
        self.len -= lanes;
        if self.width > 0 { self.index[1] += rows } else { self.advance(lanes) }
    }
}

/// A block whose sweep has `RANK` axes before any are merged. With that a constant, the loop that sums an offset
/// unrolls.
pub struct RankedBlock<'a, const RANK: usize> {
    at: Block<'a>,
    /// All its lanes are in one row.
    is_in_row: bool,
    /// A *folded* block gives each lane so many elements, which are `gap` apart in the row.
    pub terms: usize,
    pub gap: usize,
}

impl<const RANK: usize> RankedBlock<'_, RANK> {
    #[inline(always)]
    pub(super) fn is_in_row(&self) -> bool {
        RANK == 1 || self.is_in_row
    }

    /// Calls `out_of_line` with the block. It gets a copy if that lets the caller keep its own in registers.
    #[inline(always)]
    pub(super) fn lend<T>(&self, out_of_line: impl FnOnce(&Block) -> T) -> T {
        if RANK == 1 { out_of_line(&{ self.at }) } else { out_of_line(&self.at) }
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
    order: Order,
    /// The rows that are being gone through strip by strip.
    band: Range<usize>,
    /// The lanes of the first stretch that are after the current block.
    unfolded: usize,
}

impl<'a, const RANK: usize> Blocks<'a, RANK> {
    /// Blocks of at most `most` lanes.
    #[inline(always)]
    pub fn new(span: &Span<'a>, most: usize) -> Self {
        // It begins with a made-up block that covers all before the span, so the first `advance` lands on its start.
        let len = if span.start < span.end { span.start } else { 0 };
        let at = Block { len, extents: span.extents, index: [0; MAX_RANK], total: span.total, width: 0 };
        let block = RankedBlock { at, is_in_row: true, terms: 1, gap: 0 };
        Blocks { block, left: span.end - span.start, most, order: span.order, band: 0..0, unfolded: 0 }
    }

    /// No later block is longer than this.
    #[inline(always)]
    pub fn longest(&self) -> usize {
        if self.left < self.most { self.left } else { self.most }
    }

    /// The next block. It is returned by reference: a copy would load, in wide pieces, fields that were just stored one
    /// by one, and that stalls the processor.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<&RankedBlock<'a, RANK>> {
        if self.left == 0 {
            return None;
        }
        if RANK == 1 {
            self.block.at.index[0] += self.block.at.len;
            self.block.at.len = self.longest();
        } else if matches!(self.order, Order::Rows | Order::Packed | Order::Streams) {
            self.block.at.advance(self.block.at.len);
            self.cut(!matches!(self.order, Order::Packed));
        } else {
            self.next_in_band();
        }
        self.left -= self.block.at.len;
        Some(&self.block)
    }

    /// As [`Blocks::advance`], but no block spans two rows, however short those are.
    #[inline]
    pub fn advance_in_row(&mut self) -> Option<&RankedBlock<'a, RANK>> {
        if self.left == 0 {
            return None;
        }
        self.block.at.advance(self.block.len);
        self.cut(true);
        self.left -= self.block.len;
        Some(&self.block)
    }

    /// As [`Blocks::advance`], but most of a long row comes in folded blocks.
    #[inline(always)]
    pub fn advance_folded(&mut self) -> Option<&RankedBlock<'a, RANK>> {
        if self.block.extents[0] < (STRETCHES * SHORTEST_STRETCH) as u64 {
            return self.advance();
        }
        if self.left == 0 {
            return None;
        }
        let block = &mut self.block;
        block.at.advance(block.len + if self.unfolded == 0 { (block.terms - 1) * block.gap } else { 0 });
        if self.unfolded == 0 {
            block.gap = self.left.min(block.row()) / (STRETCHES * STRETCH_UNIT) * STRETCH_UNIT;
            (block.terms, self.unfolded) = if block.gap >= SHORTEST_STRETCH { (STRETCHES, block.gap) } else { (1, 0) };
        }
        if self.unfolded > 0 {
            (block.at.len, block.is_in_row) = (self.unfolded.min(self.most), true);
            self.unfolded -= block.len;
        } else {
            self.cut(!matches!(self.order, Order::Packed));
        }
        self.left -= self.block.terms * self.block.len;
        Some(&self.block)
    }

    /// Gives the block its length. It ends with its row if it is to stay `in_row`.
    #[inline]
    fn cut(&mut self, in_row: bool) {
        let (longest, at) = (self.longest(), &mut self.block.at);
        let row = at.extents[0] as usize - at.index[0];
        at.len = if in_row { longest.min(row) } else { longest };
        self.block.is_in_row = at.len <= row;
    }

    /// Goes down a strip of a band of whole rows, and then on to the next strip.
    #[inline(never)]
    fn next_in_band(&mut self) {
        let (at, band) = (&mut self.block.at, &mut self.band);
        let (height, extent) =
            (if matches!(self.order, Order::Patches) { PATCH_ROWS } else { 1 }, at.extents[0] as usize);
        if band.start == band.end {
            at.advance(at.len);
        } else if at.index[1] + height < band.end {
            at.index[1] += height;
        } else if at.index[0] + at.width < extent {
            (at.index[0], at.index[1]) = (at.index[0] + at.width, band.start);
        } else {
            (at.index[1], *band) = (band.end - 1, 0..0);
            at.advance(at.width);
        }
        if band.start == band.end {
            let rows = (self.left / extent).min(at.extents[1] as usize - at.index[1]).min(self.order.band());
            if at.index[0] > 0 || rows == 0 {
                at.width = 0;
                return self.cut(true);
            }
            *band = at.index[1]..at.index[1] + rows;
        }
        at.width = (self.most / height).max(1).min(extent - at.index[0]);
        at.len = at.width * height.min(band.end - at.index[1]);
        self.block.is_in_row = at.len == at.width;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The row-major positions of a block's lanes.
    fn positions(mut at: Block) -> Vec<usize> {
        let mut all = Vec::new();
        while at.len > 0 {
            let first = at.extents.iter().zip(at.index).rfold(0, |sum, (&extent, index)| sum * extent as usize + index);
            all.extend(first..first + at.row().min(at.len));
            at.skip_rows(1);
        }
        all
    }

    #[test]
    fn every_order_visits_each_element_once() {
        for extents in [[300, 37, 2], [17, 70, 3], [3, 5, 40], [2500, 2, 1]] {
            let count = extents.iter().product::<u64>() as usize;
            for (start, end, most) in [(0, count, 64), (5, count - 7, 16), (count / 3, count / 2, 1024)] {
                for (order, way) in [
                    (Order::Strips, 0),
                    (Order::Patches, 0),
                    (Order::Rows, 0),
                    (Order::Packed, 0),
                    (Order::Packed, 1),
                    (Order::Rows, 2),
                ] {
                    let mut blocks =
                        Blocks::<3>::new(&Span { extents: &extents, start, end, total: 0, work: 0, order }, most);
                    let (mut seen, advance) =
                        (Vec::new(), [Blocks::advance, Blocks::advance_in_row, Blocks::advance_folded][way]);
                    while let Some(at) = advance(&mut blocks) {
                        assert!(at.len <= most && at.is_in_row() == (at.len <= at.row()));
                        seen.extend(
                            (0..at.terms).flat_map(|term| positions(**at).into_iter().map(move |k| k + term * at.gap)),
                        );
                    }
                    seen.sort_unstable();
                    assert_eq!(seen, Vec::from_iter(start..end), "{extents:?} from {start}");
                }
            }
        }
    }
}
