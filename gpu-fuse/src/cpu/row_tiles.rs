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
    if cfg!(unoptimised) {
        // SAFETY: the caller's promise.
        return count_up!(k < len => unsafe { M::write(lanes, k, one_by_one::<M>(terms, k, term)) });
    }
    let mut rooms = [const { Room::<M::Values>([MaybeUninit::uninit(); GROUP]) }; 2];
    let (totals, ends) = (rooms[0].0.as_mut_ptr().cast::<M::Values>(), rooms[1].0.as_mut_ptr().cast::<M::Values>());
    let (whole, mut first) = (terms / WIDTH * WIDTH, 0);
    while first < len {
        let (count, mut row) = (if len - first < GROUP { len - first } else { GROUP }, 0);
        while row < count {
            // The last lane stands in for those past the end.
            let mut k = [0; ROWS];
            count_up!(r < ROWS => k[r] = first + if row + r < count { row + r } else { count - 1 });
            // The loop over the accumulators is the one that vectorises, so the rows are written out within it. All the
            // loads come first, so that the checks of debug assertions can leave the loop.
            macro_rules! fill {
                ($room:ident, |$w:ident, $k:ident| $value:expr, $join:expr) => {
                    // SAFETY: a group is a whole number of `ROWS`.
                    let places = unsafe { &mut *$room.add(row * WIDTH).cast::<[[MaybeUninit<_>; WIDTH]; ROWS]>() };
                    count_up!($w < WIDTH => {
                        let value = fill!(@ |$k| $value, 0 1 2 3);
                        // SAFETY: only totals are added to, and those are written first.
                        #[allow(unused_unsafe)]
                        unsafe {
                            $join(&mut places[0][$w], value[0]);
                            $join(&mut places[1][$w], value[1]);
                            $join(&mut places[2][$w], value[2]);
                            $join(&mut places[3][$w], value[3]);
                        }
                    })
                };
                (@ |$k:ident| $value:expr, $($r:literal)*) => { [$({ let $k = k[$r]; $value }),*] };
            }
            fill!(totals, |w, k| term(Way::AlongRows(w), 0, k), MaybeUninit::write);
            let mut j = WIDTH;
            while j + UNROLL * WIDTH <= whole {
                fill!(totals, |w, k| pairwise::<UNROLL, WIDTH, M>(term, Way::AlongRows(w), j, k), add::<M>);
                j += UNROLL * WIDTH;
            }
            while j < whole {
                fill!(totals, |w, k| term(Way::AlongRows(w), j, k), add::<M>);
                j += WIDTH;
            }
            // To spare a scalar loop, take the row's last terms again. Those that were counted are masked later.
            if whole < terms {
                fill!(ends, |w, k| term(Way::AlongRows(w), terms - WIDTH, k), MaybeUninit::write);
            }
            row += ROWS;
        }
        // SAFETY: `count` rows were written, and their ends if any terms are left. These lanes are below `len`.
        unsafe { finish::<M>((totals, ends), terms - whole, lanes, first..first + count) };
        first += GROUP;
    }
}

/// # Safety
///
/// `total` has been written.
#[inline(always)]
unsafe fn add<M: Monoids>(total: &mut MaybeUninit<M::Values>, value: M::Values) {
    // SAFETY: the caller's promise.
    *total = MaybeUninit::new(M::combine(unsafe { *total.as_ptr() }, value));
}

/// The reduction of lane `k`, for a build that vectorises nothing. Short runs bound its rounding error.
#[inline(always)]
fn one_by_one<M: Monoids>(terms: usize, k: usize, term: impl Term<M>) -> M::Values {
    const RUN: usize = MOST_TERMS.isqrt();
    let (mut total, mut j) = (M::identity(), 0);
    while j < terms {
        let mut run = M::identity();
        count_up!(further < RUN.min(terms - j) => run = M::combine(run, term(Way::AlongRows(further), j, k)));
        (total, j) = (M::combine(total, run), j + RUN);
    }
    total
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
            count_up!(w < 4 => {
                quarters[row][w] = M::combine(M::combine(all[w], all[w + 8]), M::combine(all[w + 4], all[w + 12]))
            });
            // A row's values are next to each other, so this loop must not be the one that vectorises.
            black_box(());
        });
        count_up!(row < range.len() => {
            let [a, b, c, d] = quarters[row];
            M::write(lanes, range.start + row, M::combine(M::combine(a, c), M::combine(b, d)));
        });
    }
}
