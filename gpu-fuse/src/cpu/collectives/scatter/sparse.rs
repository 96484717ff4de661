//! Sums of floats whose targets are far more than their values.
//!
//! Most targets then get one term, which needs no wider total and goes straight to the array. A *filter* of one bit for
//! each hash tells which targets may have had one already. Only their later terms go to a hash table.

use super::rules::Rule;
use super::tables::add;
use super::targets::Targets;
use crate::cpu::collectives::job::Values;
use crate::cpu::collectives::workspace::Workspace;
use crate::cpu::cursor::Cursor;
use crate::lanes::{filled, splat};
use std::mem::MaybeUninit;

/// The filter has a word for so many rows of values, so it errs for about one in 32.
const ROWS_OF_A_WORD: usize = 4;

/// A number below `count`.
#[inline(always)]
fn hash(target: usize, count: usize) -> usize {
    ((u128::from((target as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)) * count as u128) >> 64) as usize
}

/// A hash table whose entries are in the order of their coming, so that only its slots are ever cleared.
struct Table<'a, T> {
    /// The number of an entry plus 1, or 0 for none.
    slots: &'a mut [usize],
    targets: &'a mut [MaybeUninit<usize>],
    totals: &'a mut [MaybeUninit<T>],
    /// The totals of one entry, and the entries so far.
    cells: usize,
    len: usize,
}

impl<T: Copy> Table<'_, T> {
    /// The totals of `target`, which begin as `identity`.
    fn entry(&mut self, target: usize, identity: T) -> *mut T {
        let mut slot = hash(target, self.slots.len());
        // SAFETY: a slot names only an entry that has been written.
        while self.slots[slot] != 0 && unsafe { self.targets[self.slots[slot] - 1].assume_init() } != target {
            slot = if slot + 1 == self.slots.len() { 0 } else { slot + 1 };
        }
        if self.slots[slot] == 0 {
            self.targets[self.len].write(target);
            self.totals[self.len * self.cells..][..self.cells].fill(MaybeUninit::new(identity));
            self.len += 1;
            self.slots[slot] = self.len;
        }
        self.totals[(self.slots[slot] - 1) * self.cells..].as_mut_ptr().cast()
    }
}

/// Gives `first`, if there is one, the pieces of rows that are the first for their targets. Then gives `apply` the
/// totals of all the others. The promises are those of a scatter.
pub(super) unsafe fn tally<R: Rule>(
    values: Values<R::Value>,
    targets: &impl Targets,
    rows: usize,
    workspace: Cursor<u8>,
    first: Option<impl Fn(usize, usize, &[R::Value]) + Copy>,
    apply: impl Fn(usize, &[R::Total]),
) {
    let (width, identity) = (targets.width(), R::identity().expect("it is a sum"));
    let (most, cells) = (values.count() / width, width << u8::from(R::HAS_ERROR));
    let words = most.div_ceil(ROWS_OF_A_WORD);
    // SAFETY: the caller's promise, and the parts of the workspace follow each other. An entry has a row of totals.
    unsafe {
        let (room, before) = (Workspace::<usize>::new(workspace), words + 3 * most);
        let filter = splat(0, room.part(0, words));
        let (slots, keys) = (splat(0, room.part(words, 2 * most)), room.part(words + 2 * most, most));
        let start = (before * size_of::<usize>()).div_ceil(size_of::<R::Total>());
        let totals = Workspace::<R::Total>::new(workspace).part(start, most * cells);
        let mut table = Table { slots, targets: keys, totals, cells, len: 0 };

        let (mut done, mut is_first) = (0, false);
        values.pull(0..values.count(), &mut |values, positions| {
            // Copies show the optimiser that the stores leave these alone.
            let (first, filter, mut is_new) = (first, &mut *filter, is_first);
            targets.each(
                (done, values, positions),
                rows,
                #[inline(always)]
                |target, column, piece| {
                    // A block may begin within a row.
                    if column == 0 {
                        let bit = hash(target, filter.len() * usize::BITS as usize);
                        let (word, mask) = (&mut filter[bit / usize::BITS as usize], 1 << (bit % usize::BITS as usize));
                        is_new = *word & mask == 0;
                        *word |= mask;
                    }
                    match first {
                        Some(first) if is_new => first(target, column, piece),
                        _ => add::<R, _>(table.entry(target, identity).add(column), width, piece),
                    }
                },
            );
            (done, is_first) = (done + values.len(), is_new);
        });
        let totals = filled(&mut table.totals[..table.len * cells]).chunks(cells);
        filled(&mut table.targets[..table.len]).iter().zip(totals).for_each(|(&target, totals)| apply(target, totals));
    }
}
