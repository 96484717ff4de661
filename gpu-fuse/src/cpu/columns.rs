//! Loads and stores of a sweep that goes along rows while each lane has a row to itself. Each of its turns then needs a
//! column, whose elements lie far apart. So some columns at a time are transposed through a panel.
//!
//! The methods are those of [`Cursor`], and ask the promises that [`cursor`](super::cursor) lists for all the sweep's
//! turns. Those come in order, and each calls the same methods with the same panel. Nothing else in the sweep reads
//! an element after it is written here, or writes one before it is read here.
#![allow(clippy::missing_safety_doc)]

use super::blocks::{Block, RankedBlock};
use super::cursor::{Cursor, Lanes};
use super::panel::{Along, Panel};
use super::transpose::{SIDE, transpose};
use crate::element::Stored;
use crate::lanes::filled;

/// A row of up to so many elements is transposed whole, so that a later sweep may find it in the panel. Longer ones go
/// so many columns at a time.
const WHOLE_ROW: usize = 48;
const GROUP: usize = 16;

/// A turn of the sweep: the slot of the stride along its rows, its place in the row, and the row's length.
#[derive(Clone, Copy)]
pub struct Turn {
    slot: usize,
    column: usize,
    row: usize,
    /// No store can change the elements, so a later sweep may use the panel as it is.
    may_be_kept: bool,
}

impl Turn {
    #[inline(always)]
    pub fn new(slot: usize, at: &Block, may_be_kept: bool) -> Self {
        Turn { slot, column: at.index[0], row: at.extents[0] as usize, may_be_kept }
    }

    /// Its place among the columns that are transposed together, and how many those are.
    #[inline(always)]
    fn in_group(self) -> (usize, usize) {
        let place = self.column % GROUP;
        if self.row <= WHOLE_ROW { (self.column, self.row) } else { (place, GROUP.min(self.row - self.column + place)) }
    }
}

impl<T: Stored> Cursor<'_, T> {
    #[inline(always)]
    unsafe fn is_transposed<const RANK: usize>(self, slot: usize, at: &RankedBlock<RANK>, turn: Turn) -> bool {
        // SAFETY: the caller's layout promise.
        let is_column = unsafe { self.stride(slot) > 1 && self.stride(turn.slot) == 1 };
        !T::WIDENS && is_column && at.is_in_row() && at.len >= SIDE && turn.row >= SIDE
    }

    /// The turn's column in `panel`. If it `loads`, the first turn of a group loads all of it.
    #[inline(never)]
    unsafe fn column<'b>(
        self,
        (panel, turn): (&mut Panel, Turn),
        slot: usize,
        at: &Block,
        loads: bool,
    ) -> &'b mut Lanes<T> {
        let (place, count) = turn.in_group();
        // SAFETY: the group's columns are elements of this turn and of later ones. The panel has room for them all.
        unsafe {
            if loads && place == 0 {
                panel.pack(self, slot, at, Along { slot: turn.slot, gap: 1, count }, turn.may_be_kept);
            }
            let (room, step) = panel.room::<T::Compute>(count, at.len);
            std::slice::from_raw_parts_mut(room.add(place * step), at.len)
        }
    }

    /// [`Cursor::read`].
    #[inline(always)]
    pub unsafe fn read_column<'b, const RANK: usize>(
        self,
        staging: (&mut Panel, Turn),
        slot: usize,
        at: &RankedBlock<RANK>,
        may_borrow: bool,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        // SAFETY: the caller's promises. A column that has been loaded is initialised.
        unsafe {
            if self.is_transposed(slot, at, staging.1) {
                filled(self.column(staging, slot, at, true))
            } else {
                self.read(slot, at, may_borrow, buffer)
            }
        }
    }

    /// [`Cursor::target`].
    #[inline(always)]
    pub unsafe fn target_column<'b, const RANK: usize>(
        self,
        staging: (&mut Panel, Turn),
        slot: usize,
        at: &RankedBlock<RANK>,
        buffer: &'b mut Lanes<T>,
    ) -> &'b mut Lanes<T> {
        // SAFETY: the caller's promises.
        unsafe {
            if self.is_transposed(slot, at, staging.1) {
                self.column(staging, slot, at, false)
            } else {
                self.target(slot, at, buffer)
            }
        }
    }

    /// [`Cursor::update`].
    #[inline(always)]
    pub unsafe fn update_column<'b, const RANK: usize>(
        self,
        staging: (&mut Panel, Turn),
        slot: usize,
        at: &RankedBlock<RANK>,
        buffer: &'b mut Lanes<T>,
    ) -> &'b mut Lanes<T> {
        // SAFETY: the caller's promises.
        unsafe {
            if self.is_transposed(slot, at, staging.1) {
                self.column(staging, slot, at, true)
            } else {
                self.update(slot, at, buffer)
            }
        }
    }

    /// [`Cursor::write`]. The last turn of a group stores all of it.
    #[inline(always)]
    pub unsafe fn write_column<const RANK: usize>(
        self,
        staging: (&mut Panel, Turn),
        slot: usize,
        at: &RankedBlock<RANK>,
        values: &[T::Compute],
    ) {
        // SAFETY: the caller's promises.
        unsafe {
            if self.is_transposed(slot, at, staging.1) {
                self.stage(staging, slot, at, values)
            } else {
                self.write(slot, at, values)
            }
        }
    }

    #[inline(never)]
    unsafe fn stage(self, (panel, turn): (&mut Panel, Turn), slot: usize, at: &Block, values: &[T::Compute]) {
        let (place, count) = turn.in_group();
        let (room, step) = panel.room::<T::Compute>(count, at.len);
        // SAFETY: `values` are in their column already, or else outside the panel. By the last turn each column of the
        // group has been written, and those are elements of this turn and of earlier ones.
        unsafe {
            let column = room.add(place * step).cast::<T::Compute>();
            if column.cast_const() != values.as_ptr() {
                column.copy_from_nonoverlapping(values.as_ptr(), at.len);
            }
            if place + 1 == count {
                let first = self.moved_to(slot, at).address().wrapping_sub(place);
                transpose((room.cast(), step), (first, self.stride(slot)), count, at.len);
            }
        }
    }
}
