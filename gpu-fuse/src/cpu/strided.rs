//! Copies a block of lanes from and to memory in which they do not follow each other. Only the size of an element
//! matters, so these loops are compiled once, here.

use super::blocks::Block;
use super::hints::prefetch;
use super::transpose::transpose;
use crate::lanes::{count_up, element};
use crate::simd::versioned;
use std::alloc::Layout;
use std::mem::MaybeUninit;

/// The offset of the first lane of `at`, in elements. It wraps, as strides may be negative.
#[inline(always)]
pub(super) fn offset(strides: &[u64], at: &Block) -> usize {
    let term = |axis: usize| at.index[axis].wrapping_mul(strides[axis] as usize);
    (1..at.extents.len()).fold(term(0), |sum, axis| sum.wrapping_add(term(axis)))
}

/// Calls `visit` for each row that `at` touches, with its first offset, its first lane and its length. A row is a
/// stretch of the innermost axis; the block may begin and end in the middle of one.
#[inline(always)]
pub(super) fn rows(strides: &[u64], at: &Block, mut visit: impl FnMut(usize, usize, usize)) {
    // The block is copied only if it must move, as copying fields that were just stored stalls the processor.
    let (mut row, mut done) = (at, 0);
    let mut moved;
    let (width, skips) = if at.width > 0 { (at.width, 0) } else { (at.extents[0] as usize, 1) };
    while done < at.len {
        // Until the second axis ends, the next row is one stride on.
        let (down, most) =
            at.extents.get(1).map_or((0, 1), |&extent| (strides[1] as usize, extent as usize - row.index[1]));
        let (mut start, mut skipped, before) = (offset(strides, row), skips * row.index[0], done);
        for _ in 0..most {
            let len = (width - skipped).min(at.len - done);
            visit(start, done, len);
            done += len;
            if done == at.len {
                return;
            }
            start =
                start.wrapping_sub(std::mem::take(&mut skipped).wrapping_mul(strides[0] as usize)).wrapping_add(down);
        }
        moved = *row;
        moved.advance(done - before);
        row = &moved;
    }
}

/// Copies `len` elements that are `from_step` apart to `to_step` apart.
///
/// # Safety
///
/// Those elements are valid, and the two sets do not overlap.
#[inline(always)]
unsafe fn copy<U: Copy>(from: *const U, from_step: usize, to: *mut U, to_step: usize, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        // A row of `run` to `2 * run` elements is its first `run` and its last `run`: two copies of a constant size,
        // which need neither a loop nor a call.
        let ends =
            |run: usize| [0, len - run].into_iter().for_each(|k| to.add(k).copy_from_nonoverlapping(from.add(k), run));
        if from_step == 1 && to_step == 1 {
            match len {
                33.. => return to.copy_from_nonoverlapping(from, len),
                16.. => return ends(16),
                8.. => return ends(8),
                4.. => return ends(4),
                _ => {}
            }
        }
        if cfg!(unoptimised) {
            return count_up!(k < len => element!(U; to, k => to_step; 0) = element!(U; from, k => from_step; 0));
        }
        // With offsets that might wrap, the optimiser would gather where it can shuffle.
        let offset = |k: usize, step: usize| k.wrapping_mul(step).cast_signed();
        count_up!(k < len => *to.offset(offset(k, to_step)) = *from.offset(offset(k, from_step)));
    }
}

/// Copies so many `rows` of `len` elements. Each matrix comes with the stride from one of its rows to the next.
///
/// # Safety
///
/// Those elements are valid, and the two sets do not overlap.
#[inline]
pub(super) unsafe fn copy_rows<U: Copy>(from: (*mut U, usize), to: (*mut U, usize), rows: usize, len: usize) {
    let (rows, len) = if from.1 == len && to.1 == len { (1, rows * len) } else { (rows, len) };
    for row in 0..rows {
        // SAFETY: the caller's promise.
        unsafe { copy(from.0.wrapping_add(row.wrapping_mul(from.1)), 1, to.0.add(row * to.1), 1, len) }
    }
}

/// Copies each row of `at` from `memory` to `lanes` if `is_load`, and else the other way.
///
/// # Safety
///
/// As for [`load_strided`] and [`store_strided`].
#[inline(always)]
unsafe fn transfer<U: Copy>(memory: *mut U, strides: &[u64], at: &Block, lanes: *mut U, is_load: bool) {
    // A patch of a transposed array goes column by column, so that it uses all of a cache line at once.
    if at.width > 0 && at.len > at.width && strides[1] == 1 {
        let (memory, lanes) = ((memory.wrapping_add(offset(strides, at)), strides[0] as usize), (lanes, at.width));
        let height = at.len / at.width;
        // The next patch is below this one.
        (0..at.width).for_each(|k| {
            prefetch(memory.0.wrapping_add(k.wrapping_mul(memory.1).wrapping_add(2 * height - 1)).cast(), 1)
        });
        // SAFETY: the caller's promise. The columns of a patch are its elements.
        return unsafe {
            if is_load {
                transpose(memory, lanes, at.width, height)
            } else {
                transpose(lanes, memory, height, at.width)
            }
        };
    }
    // The commonest strides get a loop each, since the optimiser turns a constant stride into shuffles.
    macro_rules! with_steps {
        ($($step:expr),*) => {
            // SAFETY: the caller's promise.
            unsafe {
                match (strides[0] as usize, is_load) {
                    $((step, true) if step == $step => {
                        rows(strides, at, #[inline(always)] |start, lane, len| copy(memory.wrapping_add(start), $step, lanes.add(lane), 1, len))
                    })*
                    (step, true) => rows(strides, at, #[inline(always)] |start, lane, len| copy(memory.wrapping_add(start), step, lanes.add(lane), 1, len)),
                    (step, false) => rows(strides, at, #[inline(always)] |start, lane, len| copy(lanes.add(lane), 1, memory.wrapping_add(start), step, len)),
                }
            }
        };
    }
    with_steps!(0, 1, 2, 3, 4, usize::MAX)
}

versioned!(
    /// # Safety
    ///
    /// As for [`load_strided`] if `is_load`, and else as for [`store_strided`], with an element type of `layout`.
    unsafe fn by_size(layout: Layout, memory: *mut u8, strides: &[u64], at: &Block, lanes: *mut u8, is_load: bool) = |_| {
        // SAFETY: the caller's promise. Every element type has one of these layouts.
        unsafe {
            match (layout.size(), layout.align()) {
                (1, _) => transfer::<u8>(memory, strides, at, lanes, is_load),
                (2, _) => transfer::<u16>(memory.cast(), strides, at, lanes.cast(), is_load),
                (4, _) => transfer::<u32>(memory.cast(), strides, at, lanes.cast(), is_load),
                (8, 4) => transfer::<[u32; 2]>(memory.cast(), strides, at, lanes.cast(), is_load),
                (8, _) => transfer::<u64>(memory.cast(), strides, at, lanes.cast(), is_load),
                _ => transfer::<[u64; 2]>(memory.cast(), strides, at, lanes.cast(), is_load),
            }
        }
    }
);

/// Fills `lanes` with the elements of `at`.
///
/// # Safety
///
/// `T` is an element type, those elements may be read, and there are `at.len` lanes, somewhere else.
#[inline(always)]
pub(super) unsafe fn load_strided<T>(first: *mut T, strides: &[u64], at: &Block, lanes: &mut [MaybeUninit<T>]) {
    // SAFETY: the caller's promise.
    unsafe { by_size(Layout::new::<T>(), first.cast(), strides, at, lanes.as_mut_ptr().cast(), true) }
}

/// Overwrites the elements of `at` with `lanes`.
///
/// # Safety
///
/// `T` is an element type, those elements may be written, and there are `at.len` lanes, somewhere else.
#[inline(always)]
pub(super) unsafe fn store_strided<T>(first: *mut T, strides: &[u64], at: &Block, lanes: &[T]) {
    // SAFETY: the caller's promise. A store only reads the lanes.
    unsafe { by_size(Layout::new::<T>(), first.cast(), strides, at, lanes.as_ptr().cast_mut().cast(), false) }
}
