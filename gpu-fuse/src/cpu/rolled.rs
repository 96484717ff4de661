//! Loads from a rolled array. Each row of a block is a few slices, which end where an index wraps round.

use super::blocks::{Block, RankedBlock};
use super::cursor::{Cursor, Lanes};
use crate::element::Stored;
use crate::lanes::filled;
use crate::number::Integer;

/// An index that is a position plus `ahead`, less `extent` if it reaches that.
#[derive(Clone, Copy)]
pub struct Roll<'a> {
    /// The slot of the stride that the index multiplies.
    pub slot: usize,
    /// The positions, and the slot of their strides along the lanes.
    pub positions: (Cursor<'a, u8>, usize),
    pub ahead: usize,
    pub extent: usize,
}

impl<T: Stored> Cursor<'_, T> {
    /// As [`Cursor::read`], with computed indices that are `rolls`.
    ///
    /// # Safety
    ///
    /// As the module of [`Cursor`] says.
    #[inline(always)]
    pub unsafe fn read_rolled<'b, const RANK: usize, const N: usize>(
        self,
        slot: usize,
        at: &RankedBlock<RANK>,
        rolls: &[Roll; N],
        may_borrow: bool,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        // SAFETY: the caller's promises. The slice is exactly the block's elements.
        unsafe {
            let position = |roll: &Roll| roll.positions.0.at(roll.positions.1, at).position();
            let (first, stride, len) = self.at(slot, at).slice(slot, rolls, position, at.len);
            if may_borrow && !T::WIDENS && at.is_in_row() && (stride, len) == (1, at.len) {
                return std::slice::from_raw_parts(first.address().cast(), buffer.len());
            }
            self.copy_rolled(slot, at, rolls, buffer)
        }
    }

    /// # Safety
    ///
    /// As for [`Cursor::read_rolled`].
    #[inline(never)]
    unsafe fn copy_rolled<'b>(self, slot: usize, at: &Block, rolls: &[Roll], buffer: &'b mut Lanes<T>) -> &'b [T::Compute] {
        let mut rest = *at;
        // SAFETY: the caller's promises. The slices of all the rows are the block's elements, and cover its lanes.
        unsafe {
            while rest.len > 0 {
                let (start, lanes) = (self.moved_to(slot, &rest), &mut buffer[at.len - rest.len..][..rest.row().min(rest.len)]);
                let mut done = 0;
                while done < lanes.len() {
                    let position = |&Roll { positions: (cursor, slot), .. }: &Roll| cursor.moved_to(slot, &rest).by(slot, done).position();
                    let (first, stride, len) = start.by(slot, done).slice(slot, rolls, position, lanes.len() - done);
                    first.copy_strided(stride, &mut lanes[done..][..len]);
                    done += len;
                }
                rest.skip_row();
            }
            filled(buffer)
        }
    }

    /// The first element, the stride and the length of the slice that begins at one lane and has at `most` so many.
    /// The cursor is at that lane but for its rolls, whose `position` there is given.
    ///
    /// # Safety
    ///
    /// The slots are those of the access.
    #[inline(always)]
    unsafe fn slice(mut self, slot: usize, rolls: &[Roll], position: impl Fn(&Roll) -> usize, most: usize) -> (Self, usize, usize) {
        // SAFETY: the caller's promise. No element is touched.
        unsafe {
            let (mut stride, mut len) = (self.stride(slot), most);
            for roll in rolls {
                let index = Integer::wrap(position(roll).wrapping_add(roll.ahead), roll.extent);
                let step = roll.positions.0.stride(roll.positions.1);
                len = len.min(match step as isize {
                    0 => most,
                    1 => roll.extent - index,
                    2.. => (roll.extent - index).div_ceil(step),
                    back => index / back.unsigned_abs() + 1,
                });
                stride = stride.wrapping_add(step.wrapping_mul(self.stride(roll.slot)));
                self = self.by(roll.slot, index);
            }
            (self, stride, len)
        }
    }
}
