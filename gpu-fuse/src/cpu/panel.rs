//! The operands of a tile. One whose lanes follow each other in memory is used where it lies. Any other is packed into
//! a *panel*, which later tiles use again if they have the same operand.
//!
//! Every `unsafe` method asks the promises that [`cursor`](super::cursor) lists.
#![allow(clippy::missing_safety_doc)]

use super::blocks::{Block, RankedBlock};
use super::cursor::Cursor;
use super::hints::{LINE, PREFETCHED, prefetch};
use super::row_tiles::MOST_TERMS;
use super::terms::Way;
use super::transpose::transpose;
use crate::contract::{MAX_LANES, MAX_RANK};
use crate::element::Stored;
use crate::lanes::element;
use std::cell::RefCell;
use std::mem::MaybeUninit;

/// A value for each term and each lane of a tile.
#[derive(Clone, Copy)]
pub struct Terms<V> {
    first: *const V,
    /// From one term to the next, or along rows from one lane to the next. It wraps.
    step: usize,
}

impl<V: Copy> Terms<V> {
    /// Term `j` of lane `k`, which the tile must have. The operand `MAY_BROADCAST` if it lacks the lanes' last axis.
    #[inline(always)]
    pub unsafe fn get<const MAY_BROADCAST: bool>(self, way: Way, j: usize, k: usize) -> V {
        // SAFETY: the caller's promise.
        unsafe {
            match way {
                Way::AlongRows(further) => element!(V; self.first, k => self.step, j; further),
                Way::Broadcast if MAY_BROADCAST => element!(V; self.first, j => self.step; 0),
                Way::Broadcast | Way::Across => element!(V; self.first, j => self.step; k),
            }
        }
    }

    /// Term `j` of an operand that is the same for all lanes.
    #[inline(always)]
    pub unsafe fn get_uniform(self, way: Way, j: usize) -> V {
        // SAFETY: the caller's promise.
        unsafe {
            match way {
                Way::AlongRows(further) => element!(V; self.first, j => 1; further),
                Way::Broadcast | Way::Across => element!(V; self.first, j => self.step; 0),
            }
        }
    }

    /// What a load gives where its guard is false. Every type's zero has no bit set.
    #[inline(always)]
    fn zeros() -> Self {
        const { assert!(MOST_TERMS >= MAX_LANES) };
        static ZEROS: [u64; MOST_TERMS] = [0; MOST_TERMS];
        Terms { first: ZEROS.as_ptr().cast(), step: 0 }
    }
}

/// How a tile's terms follow each other: there are `count`, each `gap` times the stride at `slot` after the last.
#[derive(Clone, Copy)]
pub struct Along {
    pub slot: usize,
    pub gap: usize,
    pub count: usize,
}

#[repr(align(64))]
struct Line(#[allow(dead_code)] [u8; LINE]);

thread_local! {
    /// The memory of this thread's earlier panels, so that a call need not allocate.
    static SPARE: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// The most panels that a thread keeps. None is over a mebibyte or so, as a tile has few terms.
const MOST_SPARE: usize = 8;

pub struct Panel {
    /// Only its capacity is used.
    room: Vec<Line>,
    /// What it holds: the address of the first element, the terms and the lanes, and the index of a block that spans
    /// rows.
    key: Option<(usize, usize, usize, [usize; MAX_RANK])>,
}

impl Panel {
    pub const EMPTY: Panel = Panel { room: Vec::new(), key: None };

    /// An operand that is the same for all lanes. It has only lane 0.
    #[inline(always)]
    pub unsafe fn uniform<T: Stored>(&mut self, cursor: Cursor<T>, along: Along, guard: bool) -> Terms<T::Compute> {
        // SAFETY: the caller's promises. The guard is true, so all the terms may be read.
        unsafe {
            let step = cursor.stride(along.slot);
            if !guard {
                Terms::zeros()
            } else if T::WIDENS {
                self.key = None;
                let room = self.take::<T::Compute>(along.count);
                cursor.copy_strided(step, std::slice::from_raw_parts_mut(room, along.count));
                Terms { first: room.cast(), step: 1 }
            } else {
                Terms { first: cursor.address().cast(), step }
            }
        }
    }

    /// An operand whose lanes have their strides from `slot` on. A panel of it `may_be_kept` if no store can change it.
    #[inline(always)]
    pub unsafe fn lanes<const MAY_BROADCAST: bool, T: Stored, const RANK: usize>(
        &mut self,
        (cursor, slot, at): (Cursor<T>, usize, &RankedBlock<RANK>),
        along: Along,
        guard: bool,
        way: Way,
        may_be_kept: bool,
    ) -> Terms<T::Compute> {
        // SAFETY: the caller's promises. The guard is true, so all the lanes of all the terms may be read.
        unsafe {
            if !guard || MAY_BROADCAST && matches!(way, Way::Broadcast) {
                self.uniform(cursor.at(slot, at), along, guard)
            } else if matches!(way, Way::AlongRows(_)) {
                assert!(!T::WIDENS && at.is_in_row(), "these rows cannot be read where they lie");
                Terms { first: cursor.at(slot, at).address().cast(), step: cursor.stride(slot) }
            } else if let Some(first) = cursor.plain_run(slot, at) {
                // The processor takes a while to notice each stretch of a folded row, so the next row's are begun now.
                if along.gap > 1 && at.total >= PREFETCHED && at.index[0] == 0 {
                    let next = first.wrapping_add(at.extents[0] as usize);
                    (1..along.count).for_each(|term| prefetch(next.wrapping_add(term * along.gap).cast(), 8 * LINE));
                }
                Terms { first, step: cursor.stride(along.slot).wrapping_mul(along.gap) }
            } else {
                at.lend(|at| self.pack(cursor, slot, at, along, may_be_kept))
            }
        }
    }

    #[inline(never)]
    pub(super) unsafe fn pack<T: Stored>(
        &mut self,
        cursor: Cursor<T>,
        slot: usize,
        at: &Block,
        along: Along,
        may_be_kept: bool,
    ) -> Terms<T::Compute> {
        let index = if at.len <= at.row() { [0; MAX_RANK] } else { at.index };
        let key = Some((cursor.moved_to(slot, at).address().addr(), along.count, at.len, index));
        // SAFETY: the caller's promises. The room has `step` elements for each term, which is at least `at.len`.
        unsafe {
            if let Some(first) = cursor.run(slot, at).filter(|_| !T::WIDENS) {
                return Terms { first: first.cast(), step: cursor.stride(along.slot).wrapping_mul(along.gap) };
            }
            let (room, step) = self.room::<T::Compute>(along.count, at.len);
            if may_be_kept && std::mem::replace(&mut self.key, key) == key {
                // It holds these terms already.
            } else if !T::WIDENS && at.len <= at.row() && cursor.stride(along.slot).wrapping_mul(along.gap) == 1 {
                let source = (cursor.moved_to(slot, at).address(), cursor.stride(slot));
                transpose(source, (room.cast(), step), at.len, along.count);
            } else {
                for term in 0..along.count {
                    let lanes = std::slice::from_raw_parts_mut(room.add(term * step), at.len);
                    cursor.by(along.slot, term * along.gap).read_any(slot, at, false, lanes);
                }
            }
            Terms { first: room.cast(), step }
        }
    }

    /// Room for so many terms of so many lanes, and the step from one term to the next.
    #[inline]
    pub(super) fn room<V>(&mut self, terms: usize, lanes: usize) -> (*mut MaybeUninit<V>, usize) {
        // An odd number of cache lines from term to term spreads a lane's terms over the cache's sets.
        let step = ((lanes * size_of::<V>()).div_ceil(LINE) | 1) * LINE / size_of::<V>();
        (self.take(terms * step), step)
    }

    /// Room for `len` elements. It is the last one, with its contents, if that was as large.
    pub(super) fn take<V>(&mut self, len: usize) -> *mut MaybeUninit<V> {
        let lines = (len * size_of::<V>()).div_ceil(LINE);
        if lines > self.room.capacity() {
            self.reserve(lines);
        }
        self.room.as_mut_ptr().cast()
    }

    #[inline(never)]
    fn reserve(&mut self, lines: usize) {
        if self.room.capacity() == 0 {
            self.room = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        }
        self.room.reserve_exact(lines);
    }

    #[inline(never)]
    fn give_back(&mut self) {
        // A thread that is ending has no spares, and the room is simply freed.
        _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST_SPARE {
                spare.push(std::mem::take(&mut self.room));
            }
        });
    }
}

impl Drop for Panel {
    #[inline(always)]
    fn drop(&mut self) {
        if self.room.capacity() > 0 {
            self.give_back();
        }
    }
}
