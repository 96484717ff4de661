//! Copies the rows of a small matrix to the columns of another, a square at a time.

use crate::lanes::{count_up, element};
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// The side of a square. A matrix that is narrower goes element by element.
pub(super) const SIDE: usize = 4;

/// A matrix whose rows are contiguous: its first element, and the stride from one row to the next, which wraps.
type Matrix<T> = (*mut T, usize);

#[inline(always)]
fn at<T>((first, stride): Matrix<T>, row: usize, column: usize) -> *mut T {
    first.wrapping_add(row.wrapping_mul(stride)).wrapping_add(column)
}

/// Copies so many `rows` and `columns` of one matrix to the columns and rows of another.
///
/// # Safety
///
/// `T` is an element type, those elements are valid, and the two sets do not overlap.
#[inline(always)]
pub(super) unsafe fn transpose<T: Copy>(from: Matrix<T>, to: Matrix<T>, rows: usize, columns: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        // No integer has the layout of a complex number.
        if size_of::<T>() > align_of::<T>() {
            return one_by_one(from, to, rows, columns);
        }
        by_size(size_of::<T>(), (from.0.cast(), from.1), (to.0.cast(), to.1), rows, columns)
    }
}

/// Only the size of an element matters, so the loops are compiled once, here.
///
/// # Safety
///
/// As for [`transpose`], with an element type of `size` bytes.
#[inline(never)]
unsafe fn by_size(size: usize, from: Matrix<u8>, to: Matrix<u8>, rows: usize, columns: usize) {
    // SAFETY: the caller's promise. Every element type has one of these sizes, and that integer's alignment.
    unsafe {
        match size {
            1 => by_squares(from, to, rows, columns),
            2 => by_squares::<u16>((from.0.cast(), from.1), (to.0.cast(), to.1), rows, columns),
            4 => by_squares::<u32>((from.0.cast(), from.1), (to.0.cast(), to.1), rows, columns),
            _ => by_squares::<u64>((from.0.cast(), from.1), (to.0.cast(), to.1), rows, columns),
        }
    }
}

/// # Safety
///
/// As for [`transpose`].
#[inline(always)]
unsafe fn by_squares<T: Copy>(from: Matrix<T>, to: Matrix<T>, rows: usize, columns: usize) {
    // SAFETY: the caller's promise. Each element is in a square, and each square is within the matrix.
    unsafe {
        if rows.min(columns) < SIDE || cfg!(unoptimised) {
            return one_by_one(from, to, rows, columns);
        }
        let square = |i, j| square((at(from, i, j), from.1), (at(to, j, i), to.1));
        // The longer way is the inner loop. The last square each way overlaps the one before.
        let starts = |len: usize| (0..len - SIDE).step_by(SIDE).chain([len - SIDE]);
        if rows > columns {
            starts(columns).for_each(|j| starts(rows).for_each(|i| square(i, j)));
        } else {
            starts(rows).for_each(|i| starts(columns).for_each(|j| square(i, j)));
        }
    }
}

/// # Safety
///
/// As for [`transpose`].
#[inline(always)]
unsafe fn one_by_one<T: Copy>(from: Matrix<T>, to: Matrix<T>, rows: usize, columns: usize) {
    // The longer way is the inner loop.
    let (lines, len, from, to) = if rows > columns {
        (columns, rows, (from.0, 1, from.1), (to.0, to.1, 1))
    } else {
        (rows, columns, (from.0, from.1, 1), (to.0, 1, to.1))
    };
    count_up!(line < lines => {
        let (source, target) = (at((from.0, from.1), line, 0), at((to.0, to.1), line, 0));
        // SAFETY: the caller's promise.
        count_up!(k < len => unsafe { element!(T; target, k => to.2; 0) = element!(T; source, k => from.2; 0) });
    });
}

/// The optimiser does not find these shuffles by itself.
///
/// # Safety
///
/// As for [`transpose`], with [`SIDE`] rows and columns.
#[inline(always)]
unsafe fn square<T: Copy>(from: Matrix<T>, to: Matrix<T>) {
    // SAFETY: the caller's promise. Every x86-64 CPU has SSE2, and each access is to one row of the square.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            let load = |i, j| _mm_loadu_si128(at(from, i, j).cast());
            let store = |i, j, value| _mm_storeu_si128(at(to, i, j).cast(), value);
            let pair = |i, j, a, b| {
                store(i, j, _mm_unpacklo_epi64(a, b));
                store(i + 1, j, _mm_unpackhi_epi64(a, b));
            };
            if size_of::<T>() == 4 {
                let [a, b, c, d] = [load(0, 0), load(1, 0), load(2, 0), load(3, 0)];
                pair(0, 0, _mm_unpacklo_epi32(a, b), _mm_unpacklo_epi32(c, d));
                return pair(2, 0, _mm_unpackhi_epi32(a, b), _mm_unpackhi_epi32(c, d));
            } else if size_of::<T>() == 8 {
                for (i, j) in [(0, 0), (2, 0), (0, 2), (2, 2)] {
                    pair(j, i, load(i, j), load(i + 1, j));
                }
                return;
            }
        }
        one_by_one(from, to, SIDE, SIDE)
    }
}
