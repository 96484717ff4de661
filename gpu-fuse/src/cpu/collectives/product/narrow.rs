//! Products whose right factor has at most 16 columns. A row of results then fits registers, and nothing is packed.

use super::matrix::{Matrix, Shape, is, multiply_add};
use crate::element::Stored;
use crate::lanes::count_up;
use crate::number::{Number, Value};
use crate::simd::versioned;
use std::mem::MaybeUninit;

/// The most columns and rows of the right factor.
const NARROW: [usize; 2] = [16, 128];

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
