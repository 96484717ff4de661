//! Masks that say which lanes have their positions within bounds.

use super::blocks::{Block, RankedBlock};
use super::cursor::Cursor;
use super::strided::rows;
use crate::contract::MAX_LANES;
use crate::lanes::splat;
use std::mem::MaybeUninit;

/// Most blocks lie within all the bounds, and share this mask.
static ALL_TRUE: [bool; MAX_LANES] = [true; MAX_LANES];

/// Whether `mask` is known to be true in all its lanes, without a look at them.
#[inline(always)]
pub fn is_whole(mask: &[bool]) -> bool {
    std::ptr::eq(mask.as_ptr(), ALL_TRUE.as_ptr())
}

/// The lanes whose positions are among `count` from `first` on.
pub struct Stretch<'a> {
    /// With the slot of the lanes' stride.
    pub positions: (Cursor<'a, u8>, usize),
    pub first: usize,
    pub count: usize,
}

impl Stretch<'_> {
    /// Whether it is sure to have all the lanes of `at`, which are in one row.
    #[inline(always)]
    fn has_row<const RANK: usize>(&self, at: &RankedBlock<RANK>) -> bool {
        let (cursor, slot) = self.positions;
        let term = |axis: usize| at.index[axis].wrapping_mul(cursor.strides[slot + axis] as usize);
        let first = (0..RANK).map(term).fold(cursor.position(), usize::wrapping_add).wrapping_sub(self.first);
        let room = self.count.saturating_sub(first);
        matches!(cursor.strides[slot], stride @ (0 | 1) if room > stride as usize * (at.len - 1))
    }

    /// Calls `visit` on ranges of lanes that together are those outside it.
    #[inline(always)]
    fn outside(&self, at: &Block, mut visit: impl FnMut(usize, usize)) {
        let (cursor, slot) = self.positions;
        let (strides, base) = (&cursor.strides[slot..], cursor.position().wrapping_sub(self.first));
        rows(strides, at, |start, lane, len| {
            // It wraps, so a position before the stretch is a huge one.
            let first = start.wrapping_add(base);
            match strides[0] as usize {
                0 if first < self.count => {}
                0 => visit(lane, len),
                1 => {
                    let before_wrap = if first == 0 { len } else { first.wrapping_neg().min(len) };
                    for (from, len, position) in [(0, before_wrap, first), (before_wrap, len - before_wrap, 0)] {
                        let inside = self.count.saturating_sub(position).min(len);
                        if inside < len {
                            visit(lane + from + inside, len - inside);
                        }
                    }
                }
                stride => (0..len)
                    .filter(|k| first.wrapping_add(k.wrapping_mul(stride)) >= self.count)
                    .for_each(|k| visit(lane + k, 1)),
            }
        });
    }
}

/// Whether each lane of `at` is within all the `stretches`.
#[inline(always)]
pub fn mask<'b, const RANK: usize, const N: usize>(
    stretches: [Stretch; N],
    at: &RankedBlock<RANK>,
    buffer: &'b mut [MaybeUninit<bool>],
) -> &'b [bool] {
    if at.is_in_row() && stretches.iter().all(|stretch| stretch.has_row(at)) {
        return &ALL_TRUE[..buffer.len()];
    }
    at.lend(|at| partial_mask(&stretches, at, buffer))
}

#[inline(never)]
fn partial_mask<'b>(stretches: &[Stretch], at: &Block, buffer: &'b mut [MaybeUninit<bool>]) -> &'b [bool] {
    let lanes = splat(true, buffer);
    for stretch in stretches {
        stretch.outside(at, |first, len| match len {
            1 => lanes[first] = false,
            _ => lanes[first..first + len].fill(false),
        });
    }
    lanes
}
