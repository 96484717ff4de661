//! How an array of a call's own lies in scratch memory.

use super::plan::{HostValue, Order, ScratchArray};

/// Scratch arrays begin at multiples of this many bytes, and each side of a doubled one at this many elements.
pub(super) const ALIGNMENT: u64 = 256;

/// Where each row of a matrix runs a loop, a CPU's lanes do best to go across the rows, if those are no longer than
/// this, and at least so many. It then stores the matrix by columns.
const LONGEST_CROSSED: u64 = 48;
const FEWEST_CROSSED: u64 = 32;
/// Such columns are an odd multiple of this many elements apart, so that they do not share a few sets of the cache.
const LINE: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct ScratchLayout<'a> {
    values: &'a [u64],
    /// Of one side, if it is doubled.
    shape: &'a [HostValue],
    is_doubled: bool,
    /// The stride of the last axis, if that is the greatest.
    column: Option<u64>,
}

impl<'a> ScratchLayout<'a> {
    #[inline]
    pub(super) fn by_rows(shape: &'a [HostValue], values: &'a [u64]) -> Self {
        ScratchLayout { values, shape, is_doubled: false, column: None }
    }

    #[inline]
    pub(super) fn of(array: &ScratchArray, values: &'a [u64], is_gpu: bool) -> Self {
        let is_doubled = array.order == Order::Doubled;
        let shape = &array.shape[usize::from(is_doubled)..];
        let column = match *shape {
            [ref others @ .., _] if array.order == Order::ByColumns => {
                Some(product(values, others).unwrap_or(u64::MAX))
            }
            [rows, columns] if array.has_row_loops && !is_gpu => {
                let [rows, columns] = [rows, columns].map(|extent| values[extent as usize]);
                let is_crossed = columns <= LONGEST_CROSSED && rows >= FEWEST_CROSSED.max(2 * columns);
                is_crossed.then(|| (rows.div_ceil(LINE) | 1).saturating_mul(LINE))
            }
            _ => None,
        };
        ScratchLayout { values, shape, is_doubled, column }
    }

    /// How many elements it has room for, if offsets can count that far.
    #[inline]
    pub(super) fn elements(self) -> Option<u64> {
        self.side()?.checked_mul(1 + u64::from(self.is_doubled))
    }

    #[inline]
    fn side(self) -> Option<u64> {
        let elements = match (self.column, self.shape) {
            (Some(column), &[.., last]) => column.saturating_mul(self.values[last as usize]),
            _ => product(self.values, self.shape)?,
        };
        (elements <= isize::MAX as u64).then(|| elements.next_multiple_of(ALIGNMENT))
    }

    /// Last axis first.
    #[inline]
    pub(super) fn strides(self) -> impl Iterator<Item = u64> {
        let others = self.shape.iter().rev().skip(usize::from(self.column.is_some()));
        let dense = others.scan(1u64, move |next, &extent| {
            Some(std::mem::replace(next, next.wrapping_mul(self.values[extent as usize])))
        });
        self.column.into_iter().chain(dense).chain(self.is_doubled.then(|| self.side().unwrap_or(0)))
    }
}

/// The number of elements in `shape`, if offsets can count that far.
#[inline]
pub(super) fn product(values: &[u64], shape: &[HostValue]) -> Option<u64> {
    let count = shape.iter().fold(1u64, |count, &extent| count.saturating_mul(values[extent as usize]));
    (count <= isize::MAX as u64).then_some(count)
}
