//! The loops of a *tile*: some terms of a reduction for each lane of a block, combined in registers.
//!
//! The loop over the lanes is innermost, so that it vectorises, and a few terms are unrolled within it. So a term that
//! is the same for all lanes stays in a register, and each partial result goes to memory once for those few terms.

use super::blocks::STRETCHES;
use super::row_tiles::{MOST_TERMS, WIDTH, reduce_rows};
use super::terms::{Monoids, STEPS, Term, Way, pairwise};
use crate::lanes::bounded;

impl Way {
    /// That of a tile of so many `terms`. The end of a long row may have too few to go `along_rows`.
    #[inline(always)]
    pub fn of(along_rows: bool, terms: usize, is_broadcast: bool) -> Way {
        match (along_rows && terms >= WIDTH, is_broadcast) {
            (true, _) => Way::AlongRows(0),
            (false, true) => Way::Broadcast,
            (false, false) => Way::Across,
        }
    }

    /// The most terms for a tile whose loops take `unroll` at a time, unless they go `along_rows`.
    #[inline(always)]
    pub fn most_terms(along_rows: bool, unroll: usize) -> usize {
        if along_rows { MOST_TERMS } else { unroll * STEPS }
    }
}

/// Writes the reduction of `terms` terms to each of `len` lanes, `UNROLL` terms at a time. The loops are compiled for
/// each way that the tile may go, so that `term` gets that as a constant.
///
/// # Safety
///
/// There are `len` lanes, which is at most `MAX_LANES`.
#[inline(always)]
pub unsafe fn reduce_terms<const UNROLL: usize, const MAY_BROADCAST: bool, const MAY_GO_ALONG: bool, M: Monoids>(
    (len, terms, way): (usize, usize, Way),
    lanes: M::Lanes,
    term: impl Fn(Way, usize, usize) -> M::Values + Copy,
) {
    // SAFETY: the caller's promise. The first loop writes every lane.
    unsafe {
        if MAY_GO_ALONG && matches!(way, Way::AlongRows(_)) {
            return reduce_rows::<M>(len, terms, lanes, term);
        }
        let (mut k, len, whole) = (0, bounded(len), terms / UNROLL * UNROLL);
        while k < len {
            M::write(lanes, k, M::identity());
            k += 1;
        }
        if MAY_BROADCAST && matches!(way, Way::Broadcast) {
            steps::<UNROLL, M>(len, (0, whole), lanes, Way::Broadcast, term);
            steps::<1, M>(len, (whole, terms), lanes, Way::Broadcast, term);
        } else {
            steps::<UNROLL, M>(len, (0, whole), lanes, Way::Across, term);
            steps::<1, M>(len, (whole, terms), lanes, Way::Across, term);
        }
    }
}

/// # Safety
///
/// There are `len` lanes, and they have been written.
#[inline(always)]
unsafe fn steps<const N: usize, M: Monoids>(
    len: usize,
    (mut j, end): (usize, usize),
    lanes: M::Lanes,
    way: Way,
    term: impl Term<M>,
) {
    while j < end {
        let mut k = 0;
        while k < len {
            // SAFETY: the caller's promise.
            unsafe { M::write(lanes, k, M::combine(M::read(lanes, k), pairwise::<N, 1, M>(term, way, j, k))) };
            k += 1;
        }
        j += N;
    }
}

/// As [`reduce_terms`], for a block that may be folded.
///
/// # Safety
///
/// There are `len` lanes, which is at most `MAX_LANES`.
#[inline(always)]
pub unsafe fn fold_terms<M: Monoids>(
    (len, terms, _): (usize, usize, Way),
    lanes: M::Lanes,
    term: impl Fn(Way, usize, usize) -> M::Values + Copy,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let (mut k, len) = (0, bounded(len));
        while terms == 1 && k < len {
            M::write(lanes, k, term(Way::Across, 0, k));
            k += 1;
        }
        while k < len {
            M::write(lanes, k, pairwise::<STRETCHES, 1, M>(term, Way::Across, 0, k));
            k += 1;
        }
    }
}
