//! Loads and stores. Lanes that are next to each other in memory are used where they lie; others pass through a
//! buffer, so that generated loops only ever see slices.
//!
//! # Safety
//!
//! This is where a CPU kernel's addresses are trusted. Every `unsafe` method asks the same three promises:
//!
//! - *Layout.* Its words and slots are those that the compiler laid out for the cursor's access.
//! - *Elements.* The elements that it touches are in the access's array, unless their guard is false. No other
//!   thread writes them meanwhile, and a slice of them that it returns is not used after a store to them. The
//!   call's checks and the kernel's guards and barriers see to that.
//! - *Lanes.* Every buffer and slice has `at.len` lanes, which is at most `MAX_LANES`.
//!
//! A *run* is a block whose lanes follow each other in memory. A type that does not widen is its own `Compute`, so a
//! run of it can be cast to a slice of lanes.
#![allow(clippy::missing_safety_doc)]

use super::blocks::{Block, RankedBlock};
use super::hints::{AHEAD, LINE, NONTEMPORAL_BYTES, PREFETCHED, copy_nontemporal, prefetch};
use super::strided::{load_strided, offset, store_strided};
use crate::contract::MAX_LANES;
use crate::element::Stored;
use crate::lanes::{LaneBuffer, count_up, filled, splat};
use std::mem::MaybeUninit;

/// An element of an access, and the access's strides.
#[derive(Clone, Copy)]
pub struct Cursor<'a, T> {
    pub(super) element: *mut T,
    pub(super) strides: &'a [u64],
}

// SAFETY: it is only an address. Whoever loads or stores through it makes the elements promise.
unsafe impl<T> Sync for Cursor<'_, T> {}

impl<'a, T> Cursor<'a, T> {
    /// The first element of an access, given the words of its address and of its first stride.
    #[inline(always)]
    pub unsafe fn new(words: &'a [u64], address: usize, strides: usize) -> Self {
        // SAFETY: by the layout promise, both are words of these arguments.
        let (address, strides) = unsafe { (*words.get_unchecked(address), words.get_unchecked(strides..)) };
        Cursor { element: std::ptr::with_exposed_provenance_mut(address as usize), strides }
    }
}

pub(super) type Lanes<T> = [MaybeUninit<<T as Stored>::Compute>];

impl<T: Stored> Cursor<'_, T> {
    /// Offsets wrap, as they may be negative, or out of range where a guard is false.
    #[inline(always)]
    pub(super) fn moved(self, offset: usize) -> Self {
        Cursor { element: self.element.wrapping_add(offset), ..self }
    }

    #[inline(always)]
    pub(super) fn address(self) -> *mut T {
        self.element
    }

    /// The stride at `slot`, in elements. It wraps.
    #[inline(always)]
    pub unsafe fn stride(self, slot: usize) -> usize {
        // SAFETY: by the layout promise, the access has this slot.
        unsafe { *self.strides.get_unchecked(slot) as usize }
    }

    /// Moves by `index` times the stride at `slot`.
    #[inline(always)]
    pub unsafe fn by(self, slot: usize, index: usize) -> Self {
        // SAFETY: the caller's layout promise.
        self.moved(index.wrapping_mul(unsafe { self.stride(slot) }))
    }

    /// The same address, after a move from one array of a list to another. A pointer may reach only its own allocation.
    #[inline(always)]
    pub fn in_another_array(self) -> Self {
        Cursor { element: std::ptr::with_exposed_provenance_mut(self.element.addr()), ..self }
    }

    /// Drops the strides before `slot`.
    #[inline(always)]
    pub fn skip(self, slot: usize) -> Self {
        Cursor { strides: &self.strides[slot..], ..self }
    }

    /// Moves to the first lane of `at`, whose strides begin at `slot`.
    #[inline(always)]
    pub unsafe fn at<const RANK: usize>(mut self, slot: usize, at: &RankedBlock<RANK>) -> Self {
        for axis in 0..RANK {
            // SAFETY: a sweep has a slot for each axis. Along one that was merged away, the index is zero.
            self = unsafe { self.by(slot + axis, at.index[axis]) };
        }
        self
    }

    /// Moves to the element at `index` of a sweep whose strides begin at `slot`.
    #[inline(always)]
    pub unsafe fn index<const RANK: usize>(mut self, slot: usize, index: [usize; RANK]) -> Self {
        // SAFETY: a sweep has a slot for each axis.
        count_up!(axis < RANK => self = unsafe { self.by(slot + axis, index[axis]) });
        self
    }

    /// [`Cursor::at`] for a block of any rank.
    #[inline(always)]
    pub(super) fn moved_to(self, slot: usize, at: &Block) -> Self {
        self.moved(offset(&self.strides[slot..], at))
    }

    /// Whether all the lanes of `at` are one element.
    #[inline(always)]
    pub unsafe fn is_broadcast<const RANK: usize>(self, slot: usize, at: &RankedBlock<RANK>) -> bool {
        // SAFETY: the caller's layout promise.
        at.is_in_row() && unsafe { self.stride(slot) } == 0
    }

    /// The element, or zero where `guard` is false.
    #[inline(always)]
    pub unsafe fn get(self, guard: bool) -> T::Compute {
        // SAFETY: the guard is true, so by the elements promise this one may be read.
        if guard { T::widen(unsafe { self.element.read() }) } else { Default::default() }
    }

    /// Stores the element.
    #[inline(always)]
    pub unsafe fn put(self, value: T::Compute) {
        // SAFETY: by the elements promise, this one may be written.
        unsafe { self.element.write(T::narrow(value)) }
    }

    /// The first lane, if the others follow it in memory.
    #[inline(always)]
    pub(super) fn run(self, slot: usize, at: &Block) -> Option<*mut T> {
        let strides = &self.strides[slot..];
        let continues = |axis: usize| strides[axis] == strides[axis - 1].wrapping_mul(at.extents[axis - 1]);
        let is_dense = || at.width == 0 && (1..at.extents.len()).all(continues);
        (strides[0] == 1 && (at.len <= at.row() || is_dense())).then(|| self.moved_to(slot, at).element)
    }

    /// In a large sweep, asks for what a later block will load. Where `parts` passes over a row load the same access,
    /// each asks for its own `part`, so that the requests are spread over them all.
    #[inline(always)]
    pub unsafe fn prefetch<const RANK: usize>(self, slot: usize, at: &RankedBlock<RANK>, part: usize, parts: usize) {
        // SAFETY: the caller's layout promise. A prefetch touches no element.
        unsafe {
            if at.total >= PREFETCHED && self.stride(slot) == 1 && at.width == 0 {
                let bytes = at.len * size_of::<T>() / parts;
                prefetch(self.at(slot, at).element.wrapping_byte_add(AHEAD + part * bytes).cast(), bytes);
            }
        }
    }

    /// The commonest kind of run, which takes a few instructions to find, and so no call: part of a row, of a
    /// type that is its own `Compute`.
    #[inline(always)]
    pub(super) unsafe fn plain_run<const RANK: usize>(
        self,
        slot: usize,
        at: &RankedBlock<RANK>,
    ) -> Option<*mut T::Compute> {
        // SAFETY: the caller's layout promise. No element is touched.
        unsafe {
            let is_plain = !T::WIDENS && at.is_in_row() && self.stride(slot) == 1;
            if is_plain { Some(self.at(slot, at).element.cast()) } else { None }
        }
    }

    /// The lanes of `at`. Unless `may_borrow`, they are a copy, which a store can no longer change.
    #[inline(always)]
    pub unsafe fn read<'b, const RANK: usize>(
        self,
        slot: usize,
        at: &RankedBlock<RANK>,
        may_borrow: bool,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        // SAFETY: a run is exactly the block's elements, and the buffer's length is the block's.
        unsafe {
            match self.plain_run(slot, at) {
                Some(first) if may_borrow => std::slice::from_raw_parts(first, buffer.len()),
                _ => at.lend(|at| self.read_any(slot, at, may_borrow, buffer)),
            }
        }
    }

    /// [`Cursor::read`] for any layout, out of line.
    #[inline(never)]
    pub(super) unsafe fn read_any<'b>(
        self,
        slot: usize,
        at: &Block,
        may_borrow: bool,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        // SAFETY: only the block's elements are read, and at most `MAX_LANES` of them. Each path writes all lanes.
        unsafe {
            match self.run(slot, at) {
                Some(first) if may_borrow && !T::WIDENS => return std::slice::from_raw_parts(first.cast(), at.len),
                Some(first) => T::widen_block(std::slice::from_raw_parts(first, at.len), buffer),
                None if self.strides[slot] == 0 && at.len <= at.row() => {
                    return splat(self.moved_to(slot, at).get(true), buffer);
                }
                None if T::WIDENS => {
                    let mut stored = LaneBuffer::<T, MAX_LANES>::UNINIT;
                    let stored = stored.take(at.len);
                    load_strided(self.element, &self.strides[slot..], at, stored);
                    T::widen_block(filled(stored), buffer);
                }
                None => load_strided(self.element.cast(), &self.strides[slot..], at, buffer),
            }
            filled(buffer)
        }
    }

    /// Fills `lanes` with the elements from this one on, which are `stride` apart.
    #[inline(always)]
    pub(super) unsafe fn copy_strided(self, stride: usize, lanes: &mut Lanes<T>) {
        // SAFETY: only those elements are read.
        unsafe {
            match lanes {
                [lane] => _ = lane.write(self.get(true)),
                _ if stride == 1 && !T::WIDENS => {
                    self.element.copy_to_nonoverlapping(lanes.as_mut_ptr().cast(), lanes.len())
                }
                _ if stride == 1 => T::widen_block(std::slice::from_raw_parts(self.element, lanes.len()), lanes),
                _ => {
                    let cursor = Cursor { element: self.element, strides: &[stride as u64] };
                    cursor.read_any(0, &Block::whole(&[lanes.len() as u64]), false, lanes);
                }
            }
        }
    }

    /// Where to compute the lanes that [`Cursor::write`] will be given: in their own place, if that can be.
    #[inline(always)]
    pub unsafe fn target<'b, const RANK: usize>(
        self,
        slot: usize,
        at: &RankedBlock<RANK>,
        buffer: &'b mut Lanes<T>,
    ) -> &'b mut Lanes<T> {
        // SAFETY: a run is exactly the block's elements, and the buffer's length is the block's.
        unsafe {
            match self.plain_run(slot, at) {
                Some(first) if !Self::is_nontemporal(at) => std::slice::from_raw_parts_mut(first.cast(), buffer.len()),
                _ => at.lend(|at| self.target_any(slot, at, buffer)),
            }
        }
    }

    /// [`Cursor::target`] for any layout, out of line.
    #[inline(never)]
    unsafe fn target_any<'b>(self, slot: usize, at: &Block, buffer: &'b mut Lanes<T>) -> &'b mut Lanes<T> {
        match self.run(slot, at).filter(|_| !T::WIDENS) {
            Some(first) if Self::is_nontemporal(at) => {
                // The block may end in the middle of a cache line. That part gets an ordinary store, whose miss would
                // hold up the non-temporal ones, so its line is fetched now.
                let end = first.wrapping_add(at.len);
                prefetch(end.cast(), end.addr() % LINE);
                buffer
            }
            // SAFETY: a run is exactly the block's elements.
            Some(first) => unsafe { std::slice::from_raw_parts_mut(first.cast(), at.len) },
            None => buffer,
        }
    }

    /// As [`Cursor::target`], but the lanes begin with the old values.
    #[inline(always)]
    pub unsafe fn update<'b, const RANK: usize>(
        self,
        slot: usize,
        at: &RankedBlock<RANK>,
        buffer: &'b mut Lanes<T>,
    ) -> &'b mut Lanes<T> {
        // SAFETY: a run is exactly the block's elements, and the buffer's length is the block's.
        unsafe {
            match self.plain_run(slot, at) {
                Some(first) => std::slice::from_raw_parts_mut(first.cast(), buffer.len()),
                None => at.lend(|at| self.update_any(slot, at, buffer)),
            }
        }
    }

    /// [`Cursor::update`] for any layout, out of line.
    #[inline(never)]
    unsafe fn update_any<'b>(self, slot: usize, at: &Block, buffer: &'b mut Lanes<T>) -> &'b mut Lanes<T> {
        // SAFETY: only the block's elements are read or lent.
        unsafe {
            if let Some(first) = self.run(slot, at).filter(|_| !T::WIDENS) {
                return std::slice::from_raw_parts_mut(first.cast(), at.len);
            }
            self.read_any(slot, at, false, buffer);
        }
        buffer
    }

    /// Whether the sweep stores so much that its stores should go past the caches.
    #[inline(always)]
    fn is_nontemporal(at: &Block) -> bool {
        at.total >= NONTEMPORAL_BYTES / size_of::<T>()
    }

    /// Stores the lanes of `at`. That costs nothing if they were computed in their place, as [`Cursor::target`] allows.
    #[inline(always)]
    pub unsafe fn write<const RANK: usize>(self, slot: usize, at: &RankedBlock<RANK>, values: &[T::Compute]) {
        // SAFETY: the caller's promises, passed on.
        unsafe {
            if self.plain_run(slot, at) != Some(values.as_ptr().cast_mut()) {
                at.lend(|at| self.write_any(slot, at, values));
            }
        }
    }

    /// [`Cursor::write`] for any layout, out of line.
    #[inline(never)]
    unsafe fn write_any(self, slot: usize, at: &Block, values: &[T::Compute]) {
        // SAFETY: only the block's elements are written. `values` are in their place already, or else in a buffer
        // or another array.
        unsafe {
            match self.run(slot, at) {
                Some(first) if first.addr() == values.as_ptr().addr() => {}
                Some(first) if !T::WIDENS && Self::is_nontemporal(at) => {
                    copy_nontemporal(values.as_ptr().cast(), first.cast(), size_of_val(values))
                }
                Some(first) if !T::WIDENS => first.copy_from_nonoverlapping(values.as_ptr().cast(), at.len),
                Some(first) => T::narrow_block(values, std::slice::from_raw_parts_mut(first.cast(), at.len)),
                None if T::WIDENS => {
                    let mut stored = LaneBuffer::<T, MAX_LANES>::UNINIT;
                    let stored = stored.take(at.len);
                    T::narrow_block(values, stored);
                    store_strided(self.element, &self.strides[slot..], at, filled(stored));
                }
                None => store_strided(self.element.cast(), &self.strides[slot..], at, values),
            }
        }
    }
}
