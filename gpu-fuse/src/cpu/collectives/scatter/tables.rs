//! The loops that add a scatter's values to a table.

use super::rules::Rule;
use super::targets::{Block, Targets};
use crate::cpu::collectives::job::Values;
use crate::lanes::{count_up, versions};
use crate::number::Value;
use std::ops::Range;

/// Adds the values in `range` to a table, which has so many `rows`.
pub(super) unsafe fn tally<R: Rule>(
    values: Values<R::Value>,
    range: Range<usize>,
    targets: &impl Targets,
    table: &mut [R::Total],
    rows: usize,
) {
    let mut first = range.start;
    values.pull(range, &mut |values, positions| {
        // SAFETY: the caller's promise.
        unsafe { tally_block::<R, _>((first, values, positions), targets, table, rows) };
        first += values.len();
    });
}

unsafe fn tally_block<R: Rule, T: Targets>(block: Block<R::Value>, targets: &T, table: &mut [R::Total], rows: usize) {
    // SAFETY: the caller's promises. Each target is a row of the table, and a piece lies within its row.
    unsafe {
        versions!([R: Rule, T: Targets] [R, T]
            (block: Block<R::Value>, targets: &T, table: &mut [R::Total], rows: usize) {
            let (width, table) = (targets.width(), table.as_mut_ptr());
            targets.each(block, rows, #[inline(always)] |target, column, piece| {
                add::<R, _>(table.add(target * (width << u8::from(R::HAS_ERROR)) + column), width, piece)
            })
        })
    }
}

/// Adds `terms` to as many `totals`, in a row of a table. The row has `width` totals, and after those any errors.
#[inline(always)]
pub(super) unsafe fn add<R: Rule, V: Value>(mut totals: *mut R::Total, width: usize, mut terms: &[V]) {
    // Rows are often too short for the loop that the optimiser would make.
    macro_rules! take {
        ($keyword:tt $count:literal) => {
            $keyword let Some((chunk, rest)) = terms.split_first_chunk::<$count>() {
                // SAFETY: the caller's promise that the row has a total, and an error if need be, for each term.
                unsafe { add_chunk::<R, V, $count>(totals, width, chunk) };
                (totals, terms) = (totals.wrapping_add($count), rest);
                // This keeps the optimiser from vectorising the chunks again, across each other.
                std::hint::black_box(());
            }
        };
    }
    if terms.len() >= 4 {
        take!(while 8);
        take!(if 4);
    }
    take!(if 2);
    if let [term] = *terms {
        // SAFETY: as above.
        unsafe { add_chunk::<R, V, 1>(totals, width, &[term]) };
    }
}

#[inline(always)]
unsafe fn add_chunk<R: Rule, V: Value, const N: usize>(totals: *mut R::Total, width: usize, terms: &[V; N]) {
    let [totals, errors] = [totals, totals.wrapping_add(width)].map(<*mut _>::cast::<[R::Total; N]>);
    // SAFETY: the caller's promise, as for `add`.
    unsafe {
        let mut sums = totals.read();
        let mut losses = if R::HAS_ERROR { errors.read() } else { sums };
        count_up!(k < N => {
            let (sum, lost) = R::combine(sums[k], Value::cast(terms[k]));
            (sums[k], losses[k]) = (sum, R::combine(losses[k], lost).0);
        });
        totals.write(sums);
        if R::HAS_ERROR {
            errors.write(losses);
        }
    }
}
