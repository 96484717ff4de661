//! Whether a call gains by the scratch arrays that its function could do without.

use super::arguments::{Arguments, Operands};
use super::plan::ScratchArray;
use super::scratch::product;

/// They may have so many elements in all, or so many times its largest array's.
const BUDGET: u64 = 1 << 26;
const BUDGET_IN_ARRAYS: u64 = 4;
/// An oversize array is not worth its memory if that saves computing each element only this often.
const FEW_REPEATS: u64 = 4;
/// A copy by columns needs this many rows, columns and elements. Fewer stay in the caches, or share their lines.
const FEWEST_COPIED: [u64; 3] = [16, 8, 1 << 15];
/// And its loop must take at least one in so many of the columns.
const COLUMNS_FOR_A_TURN: u64 = 2;

impl Arguments<'_> {
    /// Whether the plan's optional arrays, if it has any, save enough work and are within the budget. `largest` gives
    /// the elements of the call's largest array. Copies by columns save nothing on a CPU, whose caches keep the lines
    /// of a block's rows from turn to turn.
    #[inline]
    pub(crate) fn is_affordable(&self, operands: impl Operands, is_gpu: bool, largest: impl FnOnce() -> u64) -> bool {
        let optional = || self.plan.scratch.iter().filter(|array| array.is_optional());
        let elements = optional().map(|array| self.elements(array)).reduce(u64::saturating_add);
        elements.is_none_or(|elements| {
            optional().any(|array| self.pays(array, operands) && (is_gpu || array.copy.is_none()))
                && elements <= BUDGET.max(largest().saturating_mul(BUDGET_IN_ARRAYS))
        })
    }

    fn elements(&self, array: &ScratchArray) -> u64 {
        product(self.values, array.shape).unwrap_or(u64::MAX)
    }

    fn pays(&self, array: &ScratchArray, operands: impl Operands) -> bool {
        let value = |position: u16| self.values[position as usize];
        let (Some(copy), Some(&columns)) = (&array.copy, array.shape.last()) else {
            return array.oversize.as_ref().and_then(|it| it.repeats).is_none_or(|it| value(it) > FEW_REPEATS);
        };
        let (elements, columns) = (self.elements(array), value(columns));
        let is_large =
            [elements / columns.max(1), columns, elements].iter().zip(FEWEST_COPIED).all(|(&n, least)| n >= least);
        let is_by_rows = matches!(operands.get(copy.operand).strides, [.., down, 1 | -1] if *down != 0);
        is_large && is_by_rows && value(copy.turns).saturating_mul(COLUMNS_FOR_A_TURN) >= columns
    }
}
