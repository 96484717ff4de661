//! Products of any size, by Goto's method.
//!
//! A block of the right factor is packed into *panels*, and stays in the second-level cache. A few rows of the left
//! factor then pass along each panel, with their results in registers.

use super::matrix::{Matrix, Shape, is, multiply_add};
use crate::cpu::hints::prefetch;
use crate::element::Stored;
use crate::lanes::{count_up, splat};
use crate::number::{Number, Real};
use crate::simd::{Isa, versioned};
use std::mem::MaybeUninit;

/// A block has so many terms, of so many bytes each.
const TERMS: usize = 256;
const TERM_BYTES: usize = 512;
/// The rows whose results are in registers together.
const ROWS: usize = 6;
/// A left factor whose rows are not contiguous is copied, so many rows at a time.
const COPIED_ROWS: usize = 4 * ROWS;
/// Factors of a half type are widened in squares of this side.
const WIDENED: usize = 128;

/// The start and the length of each piece of `0..count`.
#[inline(always)]
fn cuts(count: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count.div_ceil(most)).map(move |k| (k * most, most.min(count - k * most)))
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
    let cuts = |count| cuts(count, WIDENED);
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
    // SAFETY: the caller's promise, and each cast is to the type that `V` is.
    unsafe {
        if is::<V, f32>() {
            return packed_f32([m, k, n], a.cast(), b.cast(), out.cast(), pitch, adds);
        } else if is::<V, f64>() {
            return packed_f64([m, k, n], a.cast(), b.cast(), out.cast(), pitch, adds);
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

macro_rules! packed {
    ($($name:ident: $type:ty),*) => {$(
        versioned!(
            /// # Safety
            ///
            /// As for [`accumulate`].
            unsafe fn $name(shape: Shape, a: Matrix<$type>, b: Matrix<$type>, out: *mut $type, pitch: usize, adds: bool) = |isa| {
                // The elements of 16 bytes. A panel is as wide as leaves some registers beside the results.
                const N: usize = 16 / size_of::<$type>();
                // SAFETY: the caller's promise.
                unsafe {
                    match isa {
                        Isa::Avx512 => packed::<_, { 16 * N }, { 8 * N }, { 4 * N }>(isa, shape, a, b, out, pitch, adds),
                        Isa::Avx2 => packed::<_, { 4 * N }, { 2 * N }, { 2 * N }>(isa, shape, a, b, out, pitch, adds),
                        Isa::Baseline => packed::<_, { 2 * N }, N, N>(isa, shape, a, b, out, pitch, adds),
                    }
                }
            }
        );
    )*};
}
packed!(packed_f32: f32, packed_f64: f64);

#[repr(align(64))]
struct Block(MaybeUninit<[u8; TERMS * TERM_BYTES]>);

/// Panels have `WIDE` columns. Of the last one, only `HALF` or `LEAST` are computed if that is enough.
#[inline(always)]
unsafe fn packed<V: Real, const WIDE: usize, const HALF: usize, const LEAST: usize>(
    isa: Isa,
    [m, k, n]: Shape,
    a: Matrix<V>,
    b: Matrix<V>,
    out: *mut V,
    pitch: usize,
    adds: bool,
) {
    let (mut block, mut of_a) = (Block(MaybeUninit::uninit()), MaybeUninit::<[[V; COPIED_ROWS]; TERMS]>::uninit());
    let (panels, copy) = (block.0.as_mut_ptr().cast::<[V; WIDE]>(), of_a.as_mut_ptr().cast::<[V; COPIED_ROWS]>());
    // With no terms there is still one block, which writes the zeros.
    for (term, terms) in cuts(k.max(1), TERMS).map(|(term, terms)| (term, terms.min(k))) {
        for (start, width) in cuts(n, TERM_BYTES / size_of::<V>()) {
            // SAFETY: the factors and the results have these parts. The block has room for `TERMS` of each panel, and the
            // copy for as many, and each is written before it is read.
            unsafe {
                for (column, columns) in cuts(width, WIDE) {
                    pack(b.from(term, start + column), [terms, columns], panels.add(column / WIDE * terms));
                }
                for (first, height) in cuts(m, COPIED_ROWS) {
                    let mut a = a.from(first, term);
                    if a.across != 1 {
                        pack(Matrix { down: a.across, across: a.down, ..a }, [terms, height], copy);
                        a = Matrix { first: copy.cast(), down: 1, across: COPIED_ROWS, gap: 0 };
                    }
                    for (row, rows) in cuts(height, ROWS) {
                        for (column, columns) in cuts(width, WIDE) {
                            let out = out.add((first + row) * pitch + start + column);
                            let (a, panel) = (a.from(row, 0), panels.add(column / WIDE * terms));
                            let (shape, adds) = ([rows, terms, columns], adds || term > 0);
                            match columns {
                                _ if columns > HALF => tile::<V, WIDE, WIDE>(isa, shape, a, panel, out, pitch, adds),
                                _ if columns > LEAST => tile::<V, WIDE, HALF>(isa, shape, a, panel, out, pitch, adds),
                                _ => tile::<V, WIDE, LEAST>(isa, shape, a, panel, out, pitch, adds),
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Copies so many rows and columns of `source`, and fills each row up with zeros.
#[inline(always)]
unsafe fn pack<V: Real, const WIDE: usize>(source: Matrix<V>, [rows, columns]: [usize; 2], out: *mut [V; WIDE]) {
    // SAFETY: the caller's promise that `source` has these elements, and `out` room for these rows.
    unsafe {
        if source.across == 1 && columns == WIDE {
            return count_up!(row < rows => out.add(row).write(source.from(row, 0).first.cast::<[V; WIDE]>().read()));
        }
        if columns < WIDE {
            count_up!(row < rows => out.add(row).write([V::default(); WIDE]));
        }
        let copy = |row, column| out.add(row).cast::<V>().add(column).write(source.from(row, column).first.read());
        if source.across == 1 {
            return count_up!(row < rows => count_up!(column < columns => copy(row, column)));
        }
        // A transposed source is read a cache line at a time.
        for (first, count) in cuts(rows, 16) {
            count_up!(column < columns => count_up!(row < count => copy(first + row, column)));
        }
    }
}

/// Multiplies up to [`ROWS`] rows of `a` by up to `N` columns of a panel.
#[inline(always)]
unsafe fn tile<V: Real, const WIDE: usize, const N: usize>(
    isa: Isa,
    [rows, terms, columns]: Shape,
    a: Matrix<V>,
    panel: *const [V; WIDE],
    out: *mut V,
    pitch: usize,
    adds: bool,
) {
    count_up!(row < rows => prefetch(out.wrapping_add(row * pitch).cast(), size_of::<[V; N]>()));
    // The last row stands in for any that are missing.
    let lines: [_; ROWS] = std::array::from_fn(|row| a.from(row.min(rows - 1), 0));
    let mut sums = [[V::default(); N]; ROWS];
    // SAFETY: the caller's promise that `a`, the panel and the results have this shape. `N` is at most `WIDE`.
    unsafe {
        count_up!(term < terms => {
            let y = panel.add(term).cast::<[V; N]>().read();
            count_up!(row < ROWS => {
                let x = lines[row].from(0, term).first.read();
                count_up!(column < N => sums[row][column] = multiply_add(isa, x, y[column], sums[row][column]));
            });
        });
        let finished = sums;
        count_up!(row < rows => {
            let put = |column: usize| {
                let (out, sum) = (out.add(row * pitch + column), finished[row][column]);
                out.write(if adds { V::add(out.read(), sum) } else { sum })
            };
            if columns == N { count_up!(column < N => put(column)) } else { count_up!(column < columns => put(column)) }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::testing::{noise, on_every_isa};

    /// The values are small whole numbers, so every sum is exact.
    fn check<V: Real + Stored<Compute = V>>([m, k, n]: Shape, is_transposed: bool) {
        let values = Vec::from_iter(noise().take(m * k + k * n).map(|bits| V::from_f64((bits >> 60) as f64 - 8.0)));
        let laid = |start: usize, rows, columns| {
            let (down, across) = if is_transposed { (1, rows) } else { (columns, 1) };
            let matrix = Matrix { first: values[start..].as_ptr(), down, across, gap: 0 };
            (matrix, move |values: &[V], i: usize, j: usize| V::cast::<f64>(values[start + i * down + j * across]))
        };
        let ((a, of_a), (b, of_b), pitch) = (laid(0, m, k), laid(m * k, k, n), n + 1);
        let element = |i, j| if j < n { (0..k).map(|t| of_a(&values, i, t) * of_b(&values, t, j)).sum() } else { 0.5 };
        let expected = Vec::from_iter((0..m * pitch).map(|at| V::from_f64(element(at / pitch, at % pitch))));
        on_every_isa(|isa| {
            let mut out = vec![V::from_f64(0.5); m * pitch];
            // SAFETY: `values` has both factors, and `out` has room for the results.
            unsafe { multiply([m, k, n], a, b, out.as_mut_ptr(), pitch) };
            assert!(out == expected, "{m}×{k}×{n} with {isa:?}");
        });
    }

    #[test]
    fn every_edge_of_a_tile_and_of_a_block() {
        let edges = (1..=70).map(|n| [n % 8 + 1, 3, n]);
        for shape in edges.chain([[5, 0, 40], [31, 256, 128], [50, 257, 129], [7, 600, 300]]) {
            for is_transposed in [false, true] {
                check::<f32>(shape, is_transposed);
                check::<f64>(shape, is_transposed);
            }
        }
    }
}
