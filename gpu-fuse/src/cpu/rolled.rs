//! Loads from a rolled array. Each row of a block is a few slices, which end where an index wraps round.

use super::blocks::{Block, RankedBlock};
use super::cursor::{Cursor, Lanes};
use super::strided::copy_rows;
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
            if !at.is_in_row() {
                return self.copy_rolled_rows(slot, at, rolls, buffer);
            }
            let (start, positions) =
                (self.at(slot, at), rolls.map(|it| it.positions.0.at(it.positions.1, at).position()));
            let (first, stride, len) = start.slice((slot, 0), rolls, positions, 0, at.len);
            if may_borrow && !T::WIDENS && (stride, len) == (1, at.len) {
                return std::slice::from_raw_parts(first.address().cast(), buffer.len());
            }
            start.copy_rolled(slot, rolls, positions, (1, 0), buffer);
            filled(buffer)
        }
    }

    /// # Safety
    ///
    /// As for [`Cursor::read_rolled`].
    #[inline(never)]
    unsafe fn copy_rolled_rows<'b, const N: usize>(
        self,
        slot: usize,
        at: &Block,
        rolls: &[Roll; N],
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        let mut rest = *at;
        // A roll that moves along both of the first two axes splits each row at another place.
        let moves = |it: &Roll, axis: usize| it.positions.0.strides[it.positions.1 + axis] != 0;
        let are_rows_alike = !rolls.iter().any(|it| moves(it, 0) && moves(it, 1));
        // SAFETY: the caller's promises. The rows are the block's elements, and cover its lanes.
        unsafe {
            while rest.len > 0 {
                let (start, width) = (self.moved_to(slot, &rest), rest.row().min(rest.len));
                let positions = rolls.map(|it| it.positions.0.moved_to(it.positions.1, &rest).position());
                let is_whole = at.width > 0 || width == at.extents[0] as usize;
                let most = (rest.len / width).min(at.extents[1] as usize - rest.index[1]);
                let (_, down, height) =
                    start.slice((slot, 1), rolls, positions, 0, if are_rows_alike && is_whole { most } else { 1 });
                let lanes = &mut buffer[at.len - rest.len..][..width * height];
                start.copy_rolled(slot, rolls, positions, (height, down), lanes);
                rest.skip_rows(height);
            }
            filled(buffer)
        }
    }

    /// Copies so many rows, which are `down` apart and wrap round at the same lanes. The cursor is at the first of
    /// `lanes` but for its rolls, which have these `positions` there.
    ///
    /// # Safety
    ///
    /// The lanes are elements of those rows, which may be read.
    #[inline(never)]
    unsafe fn copy_rolled<const N: usize>(
        self,
        slot: usize,
        rolls: &[Roll; N],
        positions: [usize; N],
        (height, down): (usize, usize),
        lanes: &mut Lanes<T>,
    ) {
        let (mut done, width) = (0, if height > 1 { lanes.len() / height } else { lanes.len() });
        while done < width {
            // SAFETY: the caller's promise. A slice is some of those elements in each row.
            unsafe {
                let (first, stride, len) = self.slice((slot, 0), rolls, positions, done, width - done);
                if height > 1 && stride == 1 && !T::WIDENS {
                    copy_rows((first.address(), down), (lanes[done..].as_mut_ptr().cast(), width), height, len);
                } else {
                    for (row, lanes) in lanes.chunks_mut(width).enumerate() {
                        first.moved(row.wrapping_mul(down)).copy_strided(stride, &mut lanes[done..][..len]);
                    }
                }
                done += len;
            }
        }
    }

    /// The first element, the stride and the length of the slice along `axis` that begins `lane` elements on, and has
    /// at `most` so many elements.
    ///
    /// # Safety
    ///
    /// The slots are those of the access.
    #[inline(always)]
    unsafe fn slice<const N: usize>(
        mut self,
        (slot, axis): (usize, usize),
        rolls: &[Roll; N],
        positions: [usize; N],
        lane: usize,
        most: usize,
    ) -> (Self, usize, usize) {
        // SAFETY: the caller's promise. No element is touched.
        unsafe {
            let (mut stride, mut len) = (self.stride(slot + axis), most);
            self = self.by(slot + axis, lane);
            for (roll, first) in rolls.iter().zip(positions) {
                let step = roll.positions.0.stride(roll.positions.1 + axis);
                let index =
                    Integer::wrap(first.wrapping_add(lane.wrapping_mul(step)).wrapping_add(roll.ahead), roll.extent);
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
