//! `searchsorted`.

use super::job::Job;
use crate::cpu::cursor::Cursor;
use crate::element::Stored;
use crate::lanes::splat;
use crate::number::is_nan;
use std::hint::select_unpredictable;

/// The bisections of a block go side by side, a step at a time, so that their loads overlap and nothing branches.
pub unsafe fn search<E: Stored>(
    Job { values, mut results }: Job<E::Compute, usize>,
    axis: Cursor<E>,
    start: usize,
    length: usize,
) {
    // SAFETY: by the module's promise, the axis has a stride.
    let sorted = &unsafe { axis.by(0, start) };
    results.in_blocks(&|first, out| {
        let mut counts = splat(0, out);
        values.pull(first..first + counts.len(), &mut |keys, _| {
            let (counts, mut open) = (counts.split_off_mut(..keys.len()).expect("they are within the block"), length);
            while open > 0 {
                let half = open - open / 2;
                for (count, &key) in counts.iter_mut().zip(keys) {
                    // SAFETY: `count + open` never passes `length`, and by the module's promise the vector has so many.
                    let element = unsafe { sorted.by(0, *count + half - 1).get(true) };
                    let is_below = (element < key) | is_nan(key) & !is_nan(element);
                    *count = select_unpredictable(is_below, *count + half, *count);
                }
                open /= 2;
            }
        });
    });
}
