//! The loops that multiply matrices in memory.

use crate::element::Stored;
use crate::lanes::{count_up, splat};
use crate::number::{Number, Value};
use crate::simd::versioned;
use std::any::TypeId;
use std::mem::MaybeUninit;

/// A product is *narrow* if its right factor has at most so many columns and rows. A row of results then fits registers.
pub(super) const NARROW: [usize; 2] = [16, 128];
/// Factors of a half type are widened in squares of this side.
const WIDENED: usize = 128;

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

    fn cast<F>(self) -> Matrix<F> {
        Matrix { first: self.first.cast(), down: self.down, across: self.across, gap: self.gap }
    }
}

impl<E: Stored> Matrix<E> {
    /// So many rows and columns as the type that they are computed in: in place, or else copied to `room`.
    unsafe fn widened(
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

fn is<A: 'static, B: 'static>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}

/// Writes `a` times `b` to `out`, whose rows are `pitch` apart. Each result adds its terms in an order that depends
/// only on their number, so the results can be cut in any way.
///
/// # Safety
///
/// The factors have the elements that `shape` says, and `out` has room for the results, which nothing else uses.
pub(super) unsafe fn multiply<V: Number, A: Stored<Compute = V>, B: Stored<Compute = V>>(
    [m, k, n]: Shape,
    a: Matrix<A>,
    b: Matrix<B>,
    out: *mut V,
    pitch: usize,
) {
    if !A::WIDENS && !B::WIDENS || k == 0 {
        // SAFETY: the caller's promise. A type that does not widen is its own `Compute`, and with no terms none is read.
        return unsafe { accumulate::<V>([m, k, n], a.cast(), b.cast(), out, pitch, false) };
    }
    let (mut of_a, mut of_b) = ([MaybeUninit::uninit(); WIDENED * WIDENED], [MaybeUninit::uninit(); WIDENED * WIDENED]);
    let cuts = |count: usize| (0..count).step_by(WIDENED).map(move |first| (first, WIDENED.min(count - first)));
    for ((term, terms), (column, columns)) in cuts(k).flat_map(|terms| cuts(n).map(move |columns| (terms, columns))) {
        // SAFETY: these are parts of the factors and of the results. The first terms write what later ones add to.
        unsafe {
            let b = b.from(term, column).widened([terms, columns], &mut of_b, false);
            for (row, rows) in cuts(m) {
                let a = a.from(row, term).widened([rows, terms], &mut of_a, false);
                accumulate([rows, terms, columns], a, b, out.add(row * pitch + column), pitch, term > 0);
            }
        }
    }
}

/// As [`multiply`], but if it `adds`, `out` has values already, to which it adds.
unsafe fn accumulate<V: Number>([m, k, n]: Shape, a: Matrix<V>, b: Matrix<V>, out: *mut V, pitch: usize, adds: bool) {
    macro_rules! gemm {
        ($function:ident) => {
            matrixmultiply::$function(
                m,
                k,
                n,
                1.0,
                a.first.cast(),
                a.down as isize,
                a.across as isize,
                b.first.cast(),
                b.down as isize,
                b.across as isize,
                u8::from(adds).into(),
                out.cast(),
                pitch as isize,
                1,
            )
        };
    }
    // SAFETY: the caller's promise, and each cast is to the type that `V` is.
    unsafe {
        if is::<V, f32>() {
            return gemm!(sgemm);
        } else if is::<V, f64>() {
            return gemm!(dgemm);
        }
        for row in 0..m {
            if !adds {
                splat(V::default(), std::slice::from_raw_parts_mut(out.add(row * pitch).cast(), n));
            }
            let sums = std::slice::from_raw_parts_mut(out.add(row * pitch), n);
            for term in 0..k {
                let x = a.from(row, term).first.read();
                for (column, sum) in sums.iter_mut().enumerate() {
                    *sum = V::add(*sum, V::mul(x, b.from(term, column).first.read()));
                }
            }
        }
    }
}

/// Whether [`multiply_narrow`] takes this product.
pub(super) fn is_narrow<V: Value>([_, k, n]: Shape) -> bool {
    (is::<V, f32>() || is::<V, f64>()) && n <= NARROW[0] && k <= NARROW[1]
}

/// Writes `count` narrow products to `out`, one after another.
///
/// # Safety
///
/// There are so many factors with the elements that `shape` says, and `out` has room for all the results.
pub(super) unsafe fn multiply_narrow<V: Number, A: Stored<Compute = V>, B: Stored<Compute = V>>(
    count: usize,
    [m, k, n]: Shape,
    a: Matrix<A>,
    b: Matrix<B>,
    out: *mut V,
) {
    // SAFETY: the caller's promise. Each cast is to the type that `V` is, and the right factor's rows are contiguous.
    let run = |count, shape, a: Matrix<V>, b: Matrix<V>, out: *mut V| unsafe {
        if is::<V, f32>() {
            narrow_f32(count, shape, a.cast(), b.cast(), out.cast())
        } else {
            narrow_f64(count, shape, a.cast(), b.cast(), out.cast())
        }
    };
    let is_strided = b.across != 1 && n > 1;
    if !A::WIDENS && !B::WIDENS && !is_strided {
        return run(count, [m, k, n], a.cast(), b.cast(), out);
    }
    let (mut of_a, mut of_b) =
        ([MaybeUninit::uninit(); NARROW[0] * NARROW[1]], [MaybeUninit::uninit(); NARROW[0] * NARROW[1]]);
    let at_once = if A::WIDENS { NARROW[0] } else { m };
    for matrix in 0..count {
        // SAFETY: these are parts of the factors and of the results.
        unsafe {
            let b = b.nth(matrix).widened([k, n], &mut of_b, is_strided);
            for (row, rows) in (0..m).step_by(at_once).map(|row| (row, at_once.min(m - row))) {
                let a = a.nth(matrix).from(row, 0).widened([rows, k], &mut of_a, false);
                run(1, [rows, k, n], a, b, out.add((matrix * m + row) * n));
            }
        }
    }
}

macro_rules! narrow {
    ($($name:ident: $type:ty),*) => {$(
        versioned!(
            /// # Safety
            ///
            /// As for [`multiply_narrow`], and the rows of `b` are contiguous.
            unsafe fn $name(count: usize, shape: Shape, a: Matrix<$type>, b: Matrix<$type>, out: *mut $type) = |isa| {
                #[inline(always)]
                fn multiply_add(isa: Isa, x: $type, y: $type, sum: $type) -> $type {
                    if isa.has_fma() { x.mul_add(y, sum) } else { x * y + sum }
                }

                /// Takes `ROWS` rows at a time, whose sums do not wait for each other.
                #[inline(always)]
                unsafe fn rows<const ROWS: usize, const N: usize>(isa: Isa, k: usize, a: Matrix<$type>, b: Matrix<$type>, out: *mut $type) {
                    let mut sums = [[0.0; N]; ROWS];
                    // SAFETY: the caller's promise.
                    unsafe {
                        count_up!(term < k => {
                            let y = b.from(term, 0).first.cast::<[$type; N]>().read();
                            count_up!(row < ROWS => {
                                let x = a.from(row, term).first.read();
                                count_up!(column < N => sums[row][column] = multiply_add(isa, x, y[column], sums[row][column]));
                            });
                        });
                        out.cast::<[[$type; N]; ROWS]>().write(sums);
                    }
                }

                #[inline(always)]
                unsafe fn all<const N: usize>(isa: Isa, count: usize, [m, k]: [usize; 2], a: Matrix<$type>, b: Matrix<$type>, out: *mut $type) {
                    // SAFETY: the caller's promise.
                    count_up!(matrix < count => unsafe {
                        let (a, b, out, mut row) = (a.nth(matrix), b.nth(matrix), out.add(matrix * m * N), 0);
                        while row + 4 <= m {
                            rows::<4, N>(isa, k, a.from(row, 0), b, out.add(row * N));
                            row += 4;
                        }
                        while row < m {
                            rows::<1, N>(isa, k, a.from(row, 0), b, out.add(row * N));
                            row += 1;
                        }
                    })
                }

                narrow!(@ (isa, count, shape, a, b, out) 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
            }
        );
    )*};
    (@ ($isa:ident, $count:ident, $shape:ident, $a:ident, $b:ident, $out:ident) $($n:literal)*) => {
        // SAFETY: the caller's promise. The smallest squares are unrolled.
        unsafe {
            match $shape {
                [2, 2, 2] => all::<2>($isa, $count, [2, 2], $a, $b, $out),
                [3, 3, 3] => all::<3>($isa, $count, [3, 3], $a, $b, $out),
                [4, 4, 4] => all::<4>($isa, $count, [4, 4], $a, $b, $out),
                $([m, k, $n] => all::<$n>($isa, $count, [m, k], $a, $b, $out),)*
                _ => unreachable!("the product is narrow"),
            }
        }
    };
}
narrow!(narrow_f32: f32, narrow_f64: f64);
