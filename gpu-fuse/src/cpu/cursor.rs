//! Loads and stores. Lanes that are next to each other in memory are used where they lie; others pass through a
//! buffer, so that generated loops only ever see slices.
//!
//! # Safety
//!
//! Every `unsafe` method here asks the same: its words and slots are those that the compiler laid out, the elements
//! that it touches are in the site's array, and no other thread writes them meanwhile. A plan's checks, guards and
//! barriers see to that. Buffers have `at.len` lanes.
#![allow(clippy::missing_safety_doc)]

use super::at::{At, Ranked};
use super::block::{Buffer, MAX_LANES, filled, splat};
use super::math::map;
use super::simd::versioned;
use super::stream::{AHEAD, LINE, PREFETCHED, STREAMED_BYTES, prefetch, stream};
use super::strided::{gather, offset, rows, scatter};
use crate::call::Frame;
use crate::element::Stored;
use crate::number::Value;
use std::mem::MaybeUninit;

/// An element of a site, and the site's strides.
#[derive(Clone, Copy)]
pub struct Cursor<'a, T> {
    element: *mut T,
    strides: &'a [u64],
}

impl Frame<'_> {
    /// The first element of the site whose words begin at `word`.
    #[inline(always)]
    pub unsafe fn cursor<T>(&self, word: usize) -> Cursor<'_, T> {
        // SAFETY: see the module.
        let (address, strides) = unsafe { (*self.words.get_unchecked(word), self.words.get_unchecked(word + 1..)) };
        Cursor { element: std::ptr::with_exposed_provenance_mut(address as usize), strides }
    }
}

type Lanes<T> = [MaybeUninit<<T as Stored>::Compute>];

versioned!(fn all(guards: &[bool]) -> bool = |_| guards.iter().fold(0, |missing, &guard| missing | u8::from(!guard)) == 0);

impl<T: Stored> Cursor<'_, T> {
    /// Offsets wrap, as they may be negative, or out of range where a guard is false.
    #[inline(always)]
    fn moved(self, offset: usize) -> Self {
        Cursor { element: self.element.wrapping_add(offset), ..self }
    }

    #[inline(always)]
    unsafe fn stride(self, slot: usize) -> usize {
        // SAFETY: see the module.
        unsafe { *self.strides.get_unchecked(slot) as usize }
    }

    /// Moves by `index` times the stride at `slot`.
    #[inline(always)]
    pub unsafe fn by(self, slot: usize, index: usize) -> Self {
        // SAFETY: see the module.
        self.moved(index.wrapping_mul(unsafe { self.stride(slot) }))
    }

    /// Moves to the first lane of `at`, whose strides begin at `slot`.
    #[inline(always)]
    pub unsafe fn at<const RANK: usize>(mut self, slot: usize, at: &Ranked<RANK>) -> Self {
        for axis in 0..RANK {
            // SAFETY: a sweep has a slot for each axis. Along one that was merged away, the index is zero.
            self = unsafe { self.by(slot + axis, at.index[axis]) };
        }
        self
    }

    /// The element, or zero where `guard` is false.
    #[inline(always)]
    pub unsafe fn get(self, guard: bool) -> T::Compute {
        // SAFETY: see the module.
        if guard { T::widen(unsafe { self.element.read() }) } else { Default::default() }
    }

    #[inline(always)]
    pub unsafe fn put(self, value: T::Compute) {
        // SAFETY: see the module.
        unsafe { self.element.write(T::narrow(value)) }
    }

    /// The first lane, if the others follow it in memory.
    #[inline(always)]
    fn run(self, slot: usize, at: &At) -> Option<*mut T> {
        let strides = &self.strides[slot..];
        let is_dense =
            || (1..at.extents.len()).all(|axis| strides[axis] == strides[axis - 1].wrapping_mul(at.extents[axis - 1]));
        (strides[0] == 1 && (at.len <= at.row() || is_dense())).then(|| self.moved(offset(strides, at)).element)
    }

    /// In a large sweep, asks for one of the `parts` of what a later block will load.
    #[inline(always)]
    pub unsafe fn prefetch<const RANK: usize>(self, slot: usize, at: &Ranked<RANK>, part: usize, parts: usize) {
        // SAFETY: see the module.
        unsafe {
            if at.total >= PREFETCHED && self.stride(slot) == 1 {
                let bytes = at.len * size_of::<T>() / parts;
                prefetch(self.at(slot, at).element.wrapping_byte_add(AHEAD + part * bytes).cast(), bytes);
            }
        }
    }

    /// The commonest kind of run, which takes a few instructions to find, and so no call: part of a row, of a
    /// type that is its own `Compute`.
    #[inline(always)]
    unsafe fn plain_run<const RANK: usize>(self, slot: usize, at: &Ranked<RANK>) -> Option<*mut T::Compute> {
        // SAFETY: see the module.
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
        at: &Ranked<RANK>,
        may_borrow: bool,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        // SAFETY: see the module.
        unsafe {
            match self.plain_run(slot, at) {
                Some(first) if may_borrow => std::slice::from_raw_parts(first, buffer.len()),
                _ => self.read_any(slot, at, may_borrow, buffer),
            }
        }
    }

    #[inline(never)]
    unsafe fn read_any<'b>(self, slot: usize, at: &At, may_borrow: bool, buffer: &'b mut Lanes<T>) -> &'b [T::Compute] {
        // SAFETY: see the module. A type that does not widen is its own `Compute`. Each path writes all lanes.
        unsafe {
            match self.run(slot, at) {
                Some(first) if may_borrow && !T::WIDENS => return std::slice::from_raw_parts(first.cast(), at.len),
                Some(first) => T::widen_block(std::slice::from_raw_parts(first, at.len), buffer),
                None if T::WIDENS => {
                    let mut stored = Buffer::<T, MAX_LANES>::UNINIT;
                    let stored = stored.take(at.len);
                    gather(self.element, &self.strides[slot..], at, stored);
                    T::widen_block(filled(stored), buffer);
                }
                None => gather(self.element.cast(), &self.strides[slot..], at, buffer),
            }
            filled(buffer)
        }
    }

    /// As [`Cursor::read`], but zero where `guards` are false.
    #[inline(never)]
    pub unsafe fn read_where<'b>(
        self,
        slot: usize,
        at: &At,
        guards: &[bool],
        may_borrow: bool,
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        // SAFETY: see the module. The rows cover all lanes.
        unsafe {
            if all(guards) {
                return self.read_any(slot, at, may_borrow, buffer);
            }
            rows(&self.strides[slot..], at, |start, first, len| {
                for (k, lane) in (first..first + len).enumerate() {
                    buffer[lane].write(self.moved(start).by(slot, k).get(guards[lane]));
                }
            });
            filled(buffer)
        }
    }

    /// The lanes at computed `indices`, each with the slot of its stride, and along `slot` if there is one. They are
    /// zero where `guards` are false; none means all true.
    #[inline(never)]
    pub unsafe fn gather<'b>(
        self,
        slot: Option<usize>,
        at: &At,
        indices: &[(usize, &[usize])],
        guards: &[bool],
        buffer: &'b mut Lanes<T>,
    ) -> &'b [T::Compute] {
        let mut room = Buffer::<usize, MAX_LANES>::UNINIT;
        // SAFETY: see the module. There is an offset for each lane, and each path writes all lanes.
        unsafe {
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
            if all(guards) {
                map(offsets, buffer, |offset| self.moved(offset).get(true));
            } else {
                for (lane, (&offset, &guard)) in buffer.iter_mut().zip(offsets.iter().zip(guards)) {
                    lane.write(self.moved(offset).get(guard));
                }
            }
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
        // SAFETY: see the module. The two loops write all lanes.
        unsafe {
            let mut done = 0;
            // With no guard but the way out, this loop is straight-line code.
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

    /// Where to compute the lanes that [`Cursor::write`] will be given: in their own place, if that can be.
    #[inline(always)]
    pub unsafe fn target<'b, const RANK: usize>(
        self,
        slot: usize,
        at: &Ranked<RANK>,
        buffer: &'b mut Lanes<T>,
    ) -> &'b mut Lanes<T> {
        // SAFETY: see the module.
        unsafe {
            match self.plain_run(slot, at) {
                Some(first) if !Self::streams(at) => std::slice::from_raw_parts_mut(first.cast(), buffer.len()),
                _ => self.target_any(slot, at, buffer),
            }
        }
    }

    #[inline(never)]
    unsafe fn target_any<'b>(self, slot: usize, at: &At, buffer: &'b mut Lanes<T>) -> &'b mut Lanes<T> {
        match self.run(slot, at).filter(|_| !T::WIDENS) {
            Some(first) if Self::streams(at) => {
                // A line that the block ends within gets an ordinary store, which would hold up the others.
                let end = first.wrapping_add(at.len);
                prefetch(end.cast(), end.addr() % LINE);
                buffer
            }
            // SAFETY: see the module. A type that does not widen is its own `Compute`.
            Some(first) => unsafe { std::slice::from_raw_parts_mut(first.cast(), at.len) },
            None => buffer,
        }
    }

    /// As [`Cursor::target`], but the lanes begin with the old values.
    #[inline(always)]
    pub unsafe fn update<'b, const RANK: usize>(
        self,
        slot: usize,
        at: &Ranked<RANK>,
        buffer: &'b mut Lanes<T>,
    ) -> &'b mut Lanes<T> {
        // SAFETY: see the module.
        unsafe {
            match self.plain_run(slot, at) {
                Some(first) => std::slice::from_raw_parts_mut(first.cast(), buffer.len()),
                None => self.update_any(slot, at, buffer),
            }
        }
    }

    #[inline(never)]
    unsafe fn update_any<'b>(self, slot: usize, at: &At, buffer: &'b mut Lanes<T>) -> &'b mut Lanes<T> {
        // SAFETY: see the module. A type that does not widen is its own `Compute`.
        unsafe {
            if let Some(first) = self.run(slot, at).filter(|_| !T::WIDENS) {
                return std::slice::from_raw_parts_mut(first.cast(), at.len);
            }
            self.read_any(slot, at, false, buffer);
        }
        buffer
    }

    #[inline(always)]
    fn streams(at: &At) -> bool {
        at.total >= STREAMED_BYTES / size_of::<T>()
    }

    #[inline(always)]
    pub unsafe fn write<const RANK: usize>(self, slot: usize, at: &Ranked<RANK>, values: &[T::Compute]) {
        // SAFETY: see the module.
        unsafe {
            if self.plain_run(slot, at) != Some(values.as_ptr().cast_mut()) {
                self.write_any(slot, at, values);
            }
        }
    }

    #[inline(never)]
    unsafe fn write_any(self, slot: usize, at: &At, values: &[T::Compute]) {
        // SAFETY: see the module. `values` are in their place already, or else in a buffer or another array.
        unsafe {
            match self.run(slot, at) {
                Some(first) if first.addr() == values.as_ptr().addr() => {}
                Some(first) if !T::WIDENS && Self::streams(at) => {
                    stream(values.as_ptr().cast(), first.cast(), size_of_val(values))
                }
                Some(first) => T::narrow_block(values, std::slice::from_raw_parts_mut(first.cast(), at.len)),
                None if T::WIDENS => {
                    let mut stored = Buffer::<T, MAX_LANES>::UNINIT;
                    let stored = stored.take(at.len);
                    T::narrow_block(values, stored);
                    scatter(self.element, &self.strides[slot..], at, filled(stored));
                }
                None => scatter(self.element.cast(), &self.strides[slot..], at, values),
            }
        }
    }

    /// Each lane's offset, plus `base`.
    #[inline(never)]
    fn offsets<'b>(self, slot: usize, at: &At, base: usize, buffer: &'b mut [MaybeUninit<usize>]) -> &'b mut [usize] {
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

    /// The offsets of a block of segments: one for each lane, and one more.
    #[inline(always)]
    pub unsafe fn bounds(self, at: &Ranked<1>) -> impl Fn(usize) -> usize + Copy + use<T> {
        // SAFETY: see the module.
        let (first, stride) = unsafe { (self.at(0, at).element, self.stride(0)) };
        // SAFETY: see the module.
        move |lane: usize| Value::cast(T::widen(unsafe { first.wrapping_add(lane.wrapping_mul(stride)).read() }))
    }
}

/// A site of positions has no memory: its address counts elements.
impl Cursor<'_, u8> {
    #[inline(always)]
    pub fn position(self) -> usize {
        self.element.addr()
    }

    #[inline(always)]
    pub fn positions<'b>(self, slot: usize, at: &At, buffer: &'b mut [MaybeUninit<usize>]) -> &'b [usize] {
        self.offsets(slot, at, self.position(), buffer)
    }
}
