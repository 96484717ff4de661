//! Matrix products: how they are cut up for threads. `narrow.rs` and `wide.rs` have the loops.
//!
//! Narrow products go a few rows at a time, straight to the kernel. Others go in *rounds* of as many rows as suit the
//! workspace: threads first multiply a part each, and then hand the results to the kernel.

mod matrix;
mod narrow;
mod wide;

use super::job::{Job, Results, give_all};
use super::workspace::Workspace;
use crate::cpu::cursor::Cursor;
use crate::cpu::threads::{MAX_RESULTS, parallel, threads};
use crate::element::Stored;
use crate::kernel::workspace::parts;
use crate::lanes::filled;
use crate::number::{Number, Value};
use matrix::{Matrix, Shape};
use narrow::{is_narrow, multiply_narrow};
use std::mem::MaybeUninit;
use std::ops::Range;

/// The multiply-adds that pay for a task, and the results that do.
const TASK_TERMS: usize = 1 << 19;
const TASK_RESULTS: usize = 1 << 14;
/// The results of narrow products that are handed over at once.
const HANDED: usize = 1 << 11;
/// A round has at least so many results for each term. It then gains little by more, and with fewer stays in the cache.
const RESULTS_FOR_A_TERM: usize = 1 << 12;
/// A thread's share of a matrix is cut at multiples of this, so that few vectors are part empty.
const TILE: usize = 16;

/// The factors. Their strides are those along the results' axes, innermost first, and then that along the terms.
struct Factors<'a, A, B> {
    a: Cursor<'a, A>,
    b: Cursor<'a, B>,
    /// The extents of the results, innermost first.
    extents: &'a [u64],
    shape: Shape,
}

impl<A: Stored, B: Stored> Factors<'_, A, B> {
    /// The factors of the product with this number, and of those that follow it along the same axis.
    fn of(&self, mut matrix: usize) -> (Matrix<A>, Matrix<B>) {
        let (mut a, mut b, rank) = (self.a, self.b, self.extents.len());
        for (axis, &extent) in self.extents.iter().enumerate().skip(2) {
            let index = matrix % extent as usize;
            matrix /= extent as usize;
            (a, b) = (
                a.moved(index.wrapping_mul(a.strides[axis] as usize)),
                b.moved(index.wrapping_mul(b.strides[axis] as usize)),
            );
        }
        let [of_a, of_b] = [a.strides, b.strides].map(|strides| move |slot: usize| strides[slot] as usize);
        (
            Matrix { first: a.address(), down: of_a(1), across: of_a(rank), gap: of_a(2) },
            Matrix { first: b.address(), down: of_b(rank), across: of_b(0), gap: of_b(2) },
        )
    }

    /// Cuts some of all the products' rows into pieces, and calls `visit` with the first row of each, how many products
    /// and rows it has, and their factors. A piece is some rows of one product, or some whole products.
    fn pieces(&self, rows: Range<usize>, mut visit: impl FnMut(usize, [usize; 2], Matrix<A>, Matrix<B>)) {
        let (m, along, mut row) = (self.shape[0], self.extents.get(2).map_or(1, |&extent| extent as usize), rows.start);
        while row < rows.end {
            let (matrix, within, left) = (row / m, row % m, rows.end - row);
            let (a, b) = self.of(matrix);
            let [count, height] = if within == 0 && left >= m {
                [(left / m).min(along - matrix % along), m]
            } else {
                [1, left.min(m - within)]
            };
            // Products that share their right factor, and whose left ones follow each other, are one.
            let is_one = b.gap == 0 && a.gap == a.down.wrapping_mul(m);
            visit(row, if is_one { [1, count * height] } else { [count, height] }, a.from(within, 0), b);
            row += count * height;
        }
    }
}

pub unsafe fn multiply<V: Number, A: Stored<Compute = V>, B: Stored<Compute = V>>(
    Job { mut results, .. }: Job<V, V>,
    workspace: Cursor<u8>,
    a: Cursor<A>,
    b: Cursor<B>,
    terms: usize,
) {
    let extents = results.span.extents;
    let factors = Factors { a, b, extents, shape: [extents[1] as usize, terms, extents[0] as usize] };
    // SAFETY: the caller's promise.
    unsafe {
        match results.count() {
            0 => {}
            _ if is_narrow::<V>(factors.shape) => in_groups(&factors, &mut results),
            _ => in_rounds(&factors, Workspace::new(workspace), &mut results),
        }
    }
}

unsafe fn in_groups<V: Number, A: Stored<Compute = V>, B: Stored<Compute = V>>(
    factors: &Factors<A, B>,
    results: &mut Results<V>,
) {
    let ([m, k, n], count) = (factors.shape, results.count());
    let at_once = if m * n <= HANDED { HANDED / (m * n) * m } else { HANDED / n };
    let (rows, groups) = (count / n, (count / n).div_ceil(at_once));
    let tasks = (count / TASK_RESULTS).max(count.saturating_mul(k) / TASK_TERMS).clamp(1, groups.min(MAX_RESULTS));
    (results.run)(tasks, &|task, give| {
        let mut room = [MaybeUninit::<V>::uninit(); HANDED];
        for first in (task * groups / tasks..(task + 1) * groups / tasks).map(|group| group * at_once) {
            let (end, out) = (rows.min(first + at_once), room.as_mut_ptr().cast::<V>());
            // SAFETY: by the module's promise the factors have these rows, and their results fill the start of `room`.
            unsafe {
                factors.pieces(first..end, |row, [count, m], a, b| {
                    multiply_narrow(count, [m, k, n], a, b, out.add((row - first) * n))
                });
                give_all(give, first * n, filled(&mut room[..(end - first) * n]));
            }
        }
    });
}

unsafe fn in_rounds<V: Number, A: Stored<Compute = V>, B: Stored<Compute = V>>(
    factors: &Factors<A, B>,
    workspace: Workspace<V>,
    results: &mut Results<V>,
) {
    let ([_, k, n], count, workspace) = (factors.shape, results.count(), &workspace);
    // With moving extents, the workspace was sized for other counts.
    let parts = (parts(count as u64, k as u64) as usize).min(workspace.len / count).max(1);
    let most = (k.max(TILE).saturating_mul(RESULTS_FOR_A_TERM) / n).max(4 * TILE).min(workspace.len / n / parts);
    let height = (count / n).div_ceil((count / n).div_ceil(most));
    for first in (0..count / n).step_by(height) {
        let rows = height.min(count / n - first);
        let size = rows * n;
        // Each share packs a factor again, so there is only one for each thread, along the longer side.
        let shares = (size.saturating_mul(k) / TASK_TERMS).min(threads()).div_ceil(parts).max(1);
        let cut = |extent: usize, share: usize| extent.min((extent * share / shares).next_multiple_of(TILE));
        parallel(parts * shares, &|task| {
            let (part, share) = (task / shares, task % shares);
            let terms = k * part / parts..k * (part + 1) / parts;
            let (own, columns) = match rows >= n {
                true => (cut(rows, share)..cut(rows, share + 1), 0..n),
                false => (0..rows, cut(n, share)..cut(n, share + 1)),
            };
            factors.pieces(first + own.start..first + own.end, |row, [count, m], a, b| {
                for matrix in 0..count {
                    let (a, b) = (a.nth(matrix).from(0, terms.start), b.nth(matrix).from(terms.start, columns.start));
                    let start = part * size + (row - first + matrix * m) * n + columns.start;
                    // SAFETY: by the module's promise the factors have these elements. The workspace holds every part of
                    // the round, and no two tasks have the same results of one.
                    unsafe {
                        wide::multiply([m, terms.len(), columns.len()], a, b, workspace.first.add(start).cast(), n)
                    };
                }
            });
        });
        // SAFETY: the tasks have written all of this, and have ended.
        let (sums, later) =
            unsafe { std::slice::from_raw_parts_mut(workspace.first.cast::<V>(), parts * size) }.split_at_mut(size);
        for (index, sum) in sums.iter_mut().enumerate().filter(|_| parts > 1) {
            let others = later[index..].iter().step_by(size);
            *sum = Value::cast(others.fold(V::cast::<V::Wide>(*sum), |total, &x| Number::add(total, V::cast(x))));
        }
        let tasks = (size / TASK_RESULTS).clamp(1, MAX_RESULTS);
        let (cut, sums) = (|task: usize| size * task / tasks, &*sums);
        (results.run)(tasks, &|task, give| give_all(give, first * n + cut(task), &sums[cut(task)..cut(task + 1)]));
    }
}
