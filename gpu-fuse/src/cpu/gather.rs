//! Loads whose lanes have guards or indices of their own, and the positions that such indices are made from.
//!
//! Every `unsafe` method asks the promises that [`cursor`](super::cursor) lists.
#![allow(clippy::missing_safety_doc)]

use super::blocks::{Block, RankedBlock};
use super::cursor::{Cursor, Lanes};
use super::masks::is_whole;
use super::strided::rows;
use crate::contract::MAX_LANES;
use crate::element::Stored;
use crate::lanes::{LaneBuffer, count_up, element, filled, map, splat};
use crate::number::Value;
use crate::simd::versioned;
use std::mem::MaybeUninit;

versioned!(fn all(guards: &[bool]) -> bool = |_| guards.iter().fold(0, |missing, &guard| missing | u8::from(!guard)) == 0);
versioned!(fn are_equal(indices: &[usize]) -> bool = |_| {
    indices.iter().fold(0, |bits, index| bits | (index ^ indices[0])) == 0
});

versioned!(
    /// Copies elements of `size` 4 or 8 where `guards` hold, and writes zeros elsewhere.
    ///
    /// # Safety
    ///
    /// Those elements may be read, `to` has room for one for each guard, and both are aligned to `size`.
    unsafe fn copy_where(size: usize, from: *const u8, guards: &[bool], to: *mut u8) = |_| {
        #[inline(always)]
        unsafe fn copy<U: Copy + Default>(from: *const U, guards: &[bool], to: *mut U) {
            // SAFETY: the caller's promise.
            unsafe {
                let to = std::slice::from_raw_parts_mut(to.cast::<MaybeUninit<U>>(), guards.len());
                count_up!(k < guards.len() => _ = to[k].write(if guards[k] { *from.wrapping_add(k) } else { U::default() }));
            }
        }
        // SAFETY: the caller's promise.
        unsafe { if size == 4 { copy::<u32>(from.cast(), guards, to.cast()) } else { copy::<u64>(from.cast(), guards, to.cast()) } }
    }
);

/// Shorter rows are gathered faster element by element.
const SHORTEST_COPIED: u64 = 8;

impl<T: Stored> Cursor<'_, T> {
    /// As [`Cursor::read`], but zero where `guards` are false.
    #[inline(always)]
    pub unsafe fn read_where<'b, const RANK: usize>(
        self,
        slot: usize,
        at: &RankedBlock<RANK>,
        guards: &[bool],
        may_borrow: bool,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        // SAFETY: the caller's promises, passed on. A whole mask has only true guards.
        unsafe {
            match is_whole(guards) {
                true => self.read(slot, at, may_borrow, buffer),
                false => at.lend(|at| self.read_some(slot, at, guards, may_borrow, buffer)),
            }
        }
    }

    #[inline(never)]
    unsafe fn read_some<'b>(
        self,
        slot: usize,
        at: &Block,
        guards: &[bool],
        may_borrow: bool,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        // SAFETY: an element is read only where its guard is true. The rows cover all lanes.
        unsafe {
            if all(guards) {
                return self.read_any(slot, at, may_borrow, buffer);
            }
            let is_plain = !T::WIDENS
                && self.stride(slot) == 1
                && [4, 8].contains(&align_of::<T>())
                && size_of::<T>() == align_of::<T>();
            let to = buffer.as_mut_ptr();
            match self.run(slot, at).filter(|_| is_plain) {
                Some(first) => copy_where(size_of::<T>(), first.cast(), guards, to.cast()),
                None => rows(&self.strides[slot..], at, |start, first, len| {
                    let (row, guards) = (self.moved(start), &guards[first..first + len]);
                    if is_plain {
                        return copy_where(size_of::<T>(), row.element.cast(), guards, to.add(first).cast());
                    }
                    count_up!(k < len => to.add(first + k).write(MaybeUninit::new(row.by(slot, k).get(guards[k]))));
                }),
            }
            filled(buffer)
        }
    }

    /// The lanes at computed `indices`, each with the slot of its stride, and along `slot` if there is one. They are
    /// zero where `guards` are false; none means all true.
    #[inline(never)]
    pub unsafe fn gather<'b>(
        self,
        slot: Option<usize>,
        at: &Block,
        indices: &[(usize, &[usize])],
        (guards, may_borrow): (&[bool], bool),
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        let mut room = LaneBuffer::<usize, MAX_LANES>::UNINIT;
        // SAFETY: an element is read only where its guard is true. There is an offset for each lane, and each path
        // writes all lanes.
        unsafe {
            let is_unguarded = all(guards);
            if let Some(slot) = slot.filter(|_| is_unguarded && at.extents[0] >= SHORTEST_COPIED) {
                let are_whole =
                    |first: usize, len: usize| indices.iter().all(|(_, it)| are_equal(&it[first..first + len]));
                let row = |lane: usize| indices.iter().fold(self, |row, &(slot, it)| row.by(slot, it[lane]));
                // Where all the lanes of a row have the same indices, it is a slice.
                if at.len <= at.row() && are_whole(0, at.len) {
                    return row(0).read_any(slot, at, may_borrow, buffer);
                }
                let mut is_copied = at.len > at.row();
                rows(&self.strides[slot..], at, |start, first, len| {
                    is_copied = is_copied && are_whole(first, len);
                    if is_copied {
                        row(first).moved(start).copy_strided(self.stride(slot), &mut buffer[first..first + len]);
                    }
                });
                if is_copied {
                    return filled(buffer);
                }
            }
            let offsets = match (slot, indices) {
                (None, &[(slot, lanes)]) if self.strides[slot] == 1 => lanes,
                _ => {
                    let room = room.take(at.len);
                    let offsets = match slot {
                        Some(slot) => self.offsets(slot, at, 0, room),
                        None => splat(0, room),
                    };
                    for &(slot, lanes) in indices {
                        let stride = self.strides[slot] as usize;
                        offsets
                            .iter_mut()
                            .zip(lanes)
                            .for_each(|(sum, index)| *sum = sum.wrapping_add(index.wrapping_mul(stride)));
                    }
                    offsets
                }
            };
            if is_unguarded {
                map(offsets, buffer, |offset| self.moved(offset).get(true));
            } else {
                for (lane, (&offset, &guard)) in buffer.iter_mut().zip(offsets.iter().zip(guards)) {
                    lane.write(self.moved(offset).get(guard));
                }
            }
            filled(buffer)
        }
    }

    /// As [`Cursor::look_up`], in an array that also moves with the lanes, by the strides from `lanes` on.
    #[inline(never)]
    pub unsafe fn look_up_in_rows<'b, K: Value>(
        self,
        (lanes, at): (usize, &Block),
        slot: usize,
        keys: &[K],
        extent: usize,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        // SAFETY: an element is read only if its key is below `extent`. The rows cover all lanes.
        unsafe {
            rows(&self.strides[lanes..], at, |start, first, len| {
                let (row, keys, buffer) =
                    (self.moved(start), &keys[first..first + len], &mut buffer[first..first + len]);
                if self.stride(lanes) == 0 && len >= 2 * SHORTEST_COPIED as usize {
                    row.look_up(slot, keys, extent, buffer);
                } else {
                    for (k, (lane, index)) in buffer.iter_mut().zip(keys.iter().map(|&key| K::cast(key))).enumerate() {
                        lane.write(row.by(lanes, k).by(slot, index).get(index < extent));
                    }
                }
            });
            filled(buffer)
        }
    }

    /// As [`Cursor::gather`], at `keys` along the stride at `slot`. A key that is not below `extent` gives zero.
    #[inline(never)]
    pub unsafe fn look_up<'b, K: Value>(
        self,
        slot: usize,
        keys: &[K],
        extent: usize,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        let index = |key: K| K::cast::<usize>(key);
        // SAFETY: an element is read only if its key is below `extent`. The two loops write all lanes.
        unsafe {
            if cfg!(unoptimised) {
                let stride = self.stride(slot);
                count_up!(k < keys.len() => buffer[k] = MaybeUninit::new(match K::cast::<usize>(keys[k]) {
                    index if index < extent => T::widen(element!(T; self.element, index => stride; 0)),
                    _ => Default::default(),
                }));
                return filled(buffer);
            }
            let mut done = 0;
            // The fast loop leaves at the first bad key instead of masking it, so eight lanes are straight-line code.
            // `map` then does whatever is left, with a guard on each.
            'dense: for (lanes, keys) in buffer.as_chunks_mut::<8>().0.iter_mut().zip(keys.as_chunks::<8>().0) {
                for (lane, &key) in lanes.iter_mut().zip(keys) {
                    if index(key) >= extent || self.stride(slot) != 1 {
                        break 'dense;
                    }
                    lane.write(self.moved(index(key)).get(true));
                }
                done += 8;
            }
            map(&keys[done..], &mut buffer[done..], |key| self.by(slot, index(key)).get(index(key) < extent));
            filled(buffer)
        }
    }

    /// Each lane's offset, plus `base`.
    #[inline(never)]
    fn offsets<'b>(
        self,
        slot: usize,
        at: &Block,
        base: usize,
        buffer: &'b mut [MaybeUninit<usize>],
    ) -> &'b mut [usize] {
        let buffer = &mut buffer[..at.len];
        rows(&self.strides[slot..], at, |start, first, len| {
            let (mut offset, stride) = (start.wrapping_add(base), self.strides[slot] as usize);
            for lane in &mut buffer[first..first + len] {
                lane.write(offset);
                offset = offset.wrapping_add(stride);
            }
        });
        // SAFETY: the rows cover all lanes.
        unsafe { std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), buffer.len()) }
    }
}

/// `argmin` and `argmax` need each element's position in its array. That is worked out like an address, in an array of
/// bytes that begins at zero, and nothing is ever loaded from it.
impl Cursor<'_, u8> {
    #[inline(always)]
    pub fn position(self) -> usize {
        self.element.addr()
    }

    #[inline(always)]
    pub fn positions<'b>(self, slot: usize, at: &Block, buffer: &'b mut [MaybeUninit<usize>]) -> &'b [usize] {
        self.offsets(slot, at, self.position(), buffer)
    }
}
