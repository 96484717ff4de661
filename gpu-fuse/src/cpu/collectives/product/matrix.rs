//! The factors of a product, as its loops see them.

use crate::element::Stored;
use crate::lanes::count_up;
use crate::number::Real;
use crate::simd::Isa;
use std::any::TypeId;
use std::mem::MaybeUninit;

/// A matrix in memory, or the first of several that are a `gap` apart. Its strides wrap.
#[derive(Clone, Copy)]
pub(super) struct Matrix<E> {
    pub first: *const E,
    pub down: usize,
    pub across: usize,
    pub gap: usize,
}

impl<E> Matrix<E> {
    /// The part from this element on.
    #[inline(always)]
    pub fn from(self, row: usize, column: usize) -> Self {
        Matrix {
            first: self.first.wrapping_add(row.wrapping_mul(self.down).wrapping_add(column.wrapping_mul(self.across))),
            ..self
        }
    }

    #[inline(always)]
    pub fn nth(self, matrix: usize) -> Self {
        Matrix { first: self.first.wrapping_add(matrix.wrapping_mul(self.gap)), ..self }
    }

    pub fn cast<F>(self) -> Matrix<F> {
        Matrix { first: self.first.cast(), down: self.down, across: self.across, gap: self.gap }
    }
}

impl<E: Stored> Matrix<E> {
    /// So many rows and columns as the type that they are computed in: in place, or else copied to `room`.
    pub unsafe fn widened(
        self,
        [rows, columns]: [usize; 2],
        room: &mut [MaybeUninit<E::Compute>],
        must_copy: bool,
    ) -> Matrix<E::Compute> {
        if !E::WIDENS && !must_copy {
            return self.cast();
        }
        for (row, out) in room[..rows * columns].chunks_mut(columns.max(1)).enumerate() {
            // SAFETY: the caller's promise that the matrix has these elements.
            unsafe {
                match self.across {
                    1 => E::widen_block(std::slice::from_raw_parts(self.from(row, 0).first, columns), out),
                    _ => {
                        count_up!(column < columns => out[column].write(E::widen(self.from(row, column).first.read())))
                    }
                }
            }
        }
        Matrix { first: room.as_ptr().cast(), down: columns, across: 1, gap: 0 }
    }
}

/// The rows, the terms and the columns of a product.
pub(super) type Shape = [usize; 3];

pub(super) fn is<A: 'static, B: 'static>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}

#[inline(always)]
pub(super) fn multiply_add<V: Real>(isa: Isa, x: V, y: V, sum: V) -> V {
    if isa.has_fma() { V::mul_add(x, y, sum) } else { V::add(V::mul(x, y), sum) }
}
