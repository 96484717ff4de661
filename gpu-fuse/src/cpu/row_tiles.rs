//! The loops of a tile whose operands are contiguous from term to term, as a matrix's rows are in its product with a
//! vector. They vectorise along the terms, so nothing need be packed.
//!
//! A few lanes go at once. They share the loads of what all lanes read, and memory delivers a few streams faster than
//! one.

use super::terms::{Monoids, STEPS, Term, Way, pairwise};
use crate::lanes::count_up;
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::ops::Range;

/// How many lanes go at once, and how many have their accumulators combined at once.
pub(super) const ROWS: usize = 4;
const GROUP: usize = 16;
/// How many accumulators each lane has. It is the same on every instruction set, so that the order of additions is too.
/// A tile has at least so many terms.
pub(super) const WIDTH: usize = 16;
/// How many terms are combined pairwise before they join an accumulator.
const UNROLL: usize = 4;
/// The most terms of a tile, which bounds its rounding error.
pub(super) const MOST_TERMS: usize = WIDTH * UNROLL * STEPS;
/// Read as one flat array from position `n`, this is a mask that keeps the last `n` of [`WIDTH`] terms.
static LAST: [[i32; WIDTH]; 2] = [[0; WIDTH], [-1; WIDTH]];

/// [`WIDTH`] values for each lane of a group.
#[repr(align(64))]
struct Room<V>([MaybeUninit<[V; WIDTH]>; GROUP]);

/// Writes the reduction of `terms` terms to each of `len` lanes.
///
/// # Safety
///
/// There are `len` lanes, and at least [`WIDTH`] terms.
#[inline(always)]
pub(super) unsafe fn reduce_rows<M: Monoids>(len: usize, terms: usize, lanes: M::Lanes, term: impl Term<M>) {
    let mut rooms = [const { Room::<M::Values>([MaybeUninit::uninit(); GROUP]) }; 2];
    let (totals, ends) = (rooms[0].0.as_mut_ptr().cast::<M::Values>(), rooms[1].0.as_mut_ptr().cast::<M::Values>());
    let (whole, mut first) = (terms / WIDTH * WIDTH, 0);
    while first < len {
        let (count, mut row) = (if len - first < GROUP { len - first } else { GROUP }, 0);
        while row < count {
            // The last lane stands in for those past the end.
            let mut k = [0; ROWS];
            count_up!(r < ROWS => k[r] = first + if row + r < count { row + r } else { count - 1 });
            // The loop over the accumulators is the one that vectorises, so the rows are written out within it.
            macro_rules! fill {
                ($room:ident, |$old:ident, $w:ident, $k:ident| $value:expr) => {
                    count_up!($w < WIDTH => fill!(@ $room, $old, $w, $k, $value, 0 1 2 3))
                };
                (@ $room:ident, $old:ident, $w:ident, $k:ident, $value:expr, $($r:literal)*) => {{$(
                    // SAFETY: a group is a whole number of `ROWS`. An old value is read only after it was written.
                    unsafe {
                        let ($old, $k) = ($room.add((row + $r) * WIDTH + $w), k[$r]);
                        *$old = $value;
                    }
                )*}};
            }
            fill!(totals, |old, w, k| term(Way::AlongRows, w, k));
            let mut j = WIDTH;
            while j + UNROLL * WIDTH <= whole {
                fill!(totals, |old, w, k| M::combine(
                    *old,
                    pairwise::<UNROLL, WIDTH, M>(term, Way::AlongRows, j + w, k)
                ));
                j += UNROLL * WIDTH;
            }
            while j < whole {
                fill!(totals, |old, w, k| M::combine(*old, term(Way::AlongRows, j + w, k)));
                j += WIDTH;
            }
            // To spare a scalar loop, take the row's last terms again. Those that were counted are masked later.
            if whole < terms {
                fill!(ends, |old, w, k| term(Way::AlongRows, terms - WIDTH + w, k));
            }
            row += ROWS;
        }
        // SAFETY: `count` rows were written, and their ends if any terms are left. These lanes are below `len`.
        unsafe { finish::<M>((totals, ends), terms - whole, lanes, first..first + count) };
        first += GROUP;
    }
}

/// Gives some `lanes` the reduction of their `totals`, and of the last `left` of their `ends`.
///
/// # Safety
///
/// There are those lanes. Each has [`WIDTH`] totals, and as many ends unless `left` is zero.
#[inline(never)]
unsafe fn finish<M: Monoids>(
    (totals, ends): (*mut M::Values, *mut M::Values),
    left: usize,
    lanes: M::Lanes,
    range: Range<usize>,
) {
    // If the optimiser could see the mask, it would make branches of it.
    let mask = &black_box(&LAST).as_flattened()[left..][..WIDTH];
    let mut quarters = [[M::identity(); 4]; GROUP];
    // SAFETY: the caller's promise.
    unsafe {
        let (totals, ends) = (totals.cast::<[M::Values; WIDTH]>(), ends.cast::<[M::Values; WIDTH]>());
        count_up!(row < range.len() => {
            let mut all = *totals.add(row);
            if left > 0 {
                count_up!(w < WIDTH => all[w] = M::combine(all[w], M::masked((*ends.add(row))[w], mask[w])));
            }
            count_up!(w < 4 => quarters[row][w] = M::combine(M::combine(all[w], all[w + 8]), M::combine(all[w + 4], all[w + 12])));
            // A row's values are next to each other, so this loop must not be the one that vectorises.
            black_box(());
        });
        count_up!(row < range.len() => {
            let [a, b, c, d] = quarters[row];
            M::write(lanes, range.start + row, M::combine(M::combine(a, c), M::combine(b, d)));
        });
    }
}
