//! Pairs a scatter's values with their targets: a position that is fed with each, or a lent index for each row.

use crate::cpu::cursor::Cursor;
use crate::element::Stored;
use crate::lanes::count_up;
use crate::number::Value;

/// Where the targets of the values come from. A target is a row of the array.
pub(super) trait Targets: Sync {
    fn width(&self) -> usize;

    /// Calls `visit` with each piece of a row that a block has, after its target and its first column. It leaves out those
    /// whose targets are not below `rows`.
    unsafe fn each<V>(&self, block: Block<V>, rows: usize, visit: impl FnMut(usize, usize, &[V]));
}

/// The number of a block's first value, its values, and the positions that were fed with those.
pub(super) type Block<'a, V> = (usize, &'a [V], &'a [usize]);

/// Tells the optimiser that a path is rare. The kernel has reported the fault.
#[cold]
fn bad_target() {}

pub(super) struct Fed;

impl Targets for Fed {
    #[inline(always)]
    fn width(&self) -> usize {
        1
    }

    #[inline(always)]
    unsafe fn each<V>(&self, (_, values, positions): Block<V>, rows: usize, mut visit: impl FnMut(usize, usize, &[V])) {
        let ((groups, rest), (targets, last)) = (values.as_chunks::<4>(), positions.as_chunks::<4>());
        for (values, targets) in groups.iter().zip(targets) {
            count_up!(k < 4 => match targets[k] < rows {
                true => visit(targets[k], 0, &values[k..=k]),
                false => bad_target(),
            });
        }
        for (value, &target) in rest.iter().zip(last).filter(|it| *it.1 < rows) {
            visit(target, 0, std::slice::from_ref(value));
        }
    }
}

pub(super) struct Lent<'a, I> {
    pub targets: Cursor<'a, I>,
    pub width: usize,
}

impl<I: Stored> Targets for Lent<'_, I> {
    #[inline(always)]
    fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    unsafe fn each<V>(&self, (first, mut values, _): Block<V>, rows: usize, mut visit: impl FnMut(usize, usize, &[V])) {
        let (width, mut column) = (self.width, first % self.width);
        // SAFETY: by the module's promise, there is a target for each row of values.
        let (mut next, stride) = unsafe { (self.targets.by(0, first / width), self.targets.stride(0)) };
        while let Some(piece @ [_, ..]) = values.split_off(..values.len().min(width - column)) {
            // SAFETY: as above.
            let target = Value::cast(unsafe { next.get(true) });
            if target < rows {
                visit(target, column, piece);
            }
            (next, column) = (next.moved(stride), 0);
        }
    }
}
