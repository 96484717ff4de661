//! Holds fused code to its promise about cost, by comparing the operations that a kernel does with the evaluator's.

use crate::ast::Program;
use crate::batch::Batch;
use crate::case::Case;

/// The two sizes. An extra loop over an axis is about three times as long at the second.
const SIDES: [usize; 2] = [6, 20];
/// The most operations for each of the evaluator's. A kernel also counts its loads, stores, indices and checks.
const MOST_RATIO: f64 = 12.0;
/// The most that the ratio may grow between the sizes. Below `ORDINARY` it may do as it likes: there it only shows that
/// the evaluator has spent a greater share on code that is dead.
const MOST_GROWTH: f64 = 2.0;
const ORDINARY: f64 = 5.0;

/// The ratio at the larger size, unless the evaluator cannot run the program at both without a fault.
pub fn compare(batch: &mut Batch, k: usize, program: &Program) -> Result<Option<f64>, String> {
    let mut ratios = [0.0; 2];
    for (ratio, side) in ratios.iter_mut().zip(SIDES) {
        let Some(case) = Case::of_side(program, side).filter(|case| case.expected.may_fault.is_empty()) else {
            return Ok(None);
        };
        let call = batch.call(k, program.seed, case.request(), false, |error, reply| case.check(error, reply));
        call.map_err(|problem| format!("{problem}on CPU\n{}{case}", program.text()))?;
        *ratio = batch.operations as f64 / case.expected.work as f64;
    }
    match ratios {
        [small, large] if large > MOST_RATIO || large > ORDINARY.max(MOST_GROWTH * small) => {
            Err(format!("too much work: {ratios:.1?} times the evaluator's, at sides of {SIDES:?}\n{}", program.text()))
        }
        [_, large] => Ok(Some(large)),
    }
}
