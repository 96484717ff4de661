//! Cuts a sweep into *pieces* for a plain loop: stretches of one row, which it takes an element at a time.
//!
//! A block costs some tens of cycles to set up, and a piece only a few. That suits short rows and small arrays.

use super::sweep::Span;
use crate::lanes::count_up;

/// The pieces of a sweep that has `RANK` axes before any are merged. Indices and extents have the innermost axis first.
pub struct Pieces<const RANK: usize> {
    extents: [usize; RANK],
    /// Where the next piece begins, and how many elements there are from there on.
    index: [usize; RANK],
    left: usize,
}

impl<const RANK: usize> Pieces<RANK> {
    /// Those of a whole sweep, given the words of its count and of its first extent.
    #[inline(always)]
    pub fn all(words: &[u64], count: usize, first: usize) -> Self {
        let mut extents = [0; RANK];
        count_up!(axis < RANK => extents[axis] = words[first + axis] as usize);
        Pieces { extents, index: [0; RANK], left: words[count] as usize }
    }

    /// Those of a whole sweep whose extents have moved to these.
    #[inline(always)]
    pub fn of(moved: [u64; RANK]) -> Self {
        let mut all = Pieces { extents: [0; RANK], index: [0; RANK], left: 1 };
        count_up!(axis < RANK => {
            all.extents[axis] = moved[axis] as usize;
            all.left *= moved[axis] as usize;
        });
        all
    }

    /// Only those in `span`.
    #[inline(always)]
    pub fn within(mut self, span: &Span) -> Self {
        let mut before = span.start;
        if before > 0 {
            count_up!(axis < RANK => {
                self.index[axis] = before % self.extents[axis];
                before /= self.extents[axis];
            });
        }
        Pieces { left: span.count(), ..self }
    }

    /// The next piece, of at most `most` elements: its first index, and where it ends in its row.
    #[inline(always)]
    pub fn advance(&mut self, most: usize) -> Option<([usize; RANK], usize)> {
        if self.left == 0 {
            return None;
        }
        let (first, mut len) = (self.index, if self.left < most { self.left } else { most });
        if RANK > 1 && self.extents[0] - first[0] < len {
            len = self.extents[0] - first[0];
        }
        self.left -= len;
        self.index[0] += len;
        count_up!(axis < RANK - 1 => {
            // With no limit, only the last piece ends within a row. Saying so lets the optimiser count rows.
            if self.index[axis] < self.extents[axis] && (axis > 0 || most != usize::MAX) {
                break;
            }
            self.index[axis] = 0;
            self.index[axis + 1] += 1;
        });
        Some((first, first[0] + len))
    }

    /// Moves to the next element of a piece. It keeps the optimiser from vectorising the loop, as the checks that that
    /// takes cost more than a short piece does.
    #[inline(always)]
    pub fn step(index: &mut [usize; RANK]) {
        index[0] += 1;
        std::hint::black_box(());
    }
}

#[cfg(test)]
mod tests {
    use super::super::order::Order;
    use super::*;

    #[test]
    fn pieces_visit_each_element_once_and_in_order() {
        for extents in [[5, 7, 3], [40, 1, 1], [1, 1, 1], [2, 33, 1]] {
            let count = extents.iter().product::<u64>() as usize;
            let words = [count as u64, extents[0], extents[1], extents[2]];
            for (start, end, most) in [(0, count, usize::MAX), (count / 3, count / 2, 16), (count - 1, count, 2)] {
                let span = Span { extents: &extents, start, end, total: 0, work: 0, order: Order::Rows };
                let (mut pieces, mut seen) = (Pieces::<3>::all(&words, 0, 1).within(&span), Vec::new());
                while let Some(([first, j, k], end)) = pieces.advance(most) {
                    assert!(end - first <= most && end <= extents[0] as usize);
                    seen.extend((first..end).map(|i| i + extents[0] as usize * (j + extents[1] as usize * k)));
                }
                assert_eq!(seen, Vec::from_iter(start..end), "{extents:?} from {start}");
            }
        }
    }
}
