//! Stores the reductions along an axis that more than one phase would compute. Only the phases show which those are,
//! so the program is lowered and fused again after this.
//!
//! ```text
//! let z = dot(m, a);   z / norm(z)
//! ```
//! computes `z` for the norm, and again a level later for the result. So `z` is stored.

use super::needs::Needs;
use crate::array_ir::Program;
use crate::loop_ir::Tasks;
use std::collections::BTreeSet;

/// Returns whether it stored anything.
pub fn store_repeated(program: &mut Program, tasks: &Tasks) -> bool {
    let (mut computed, stored_before) = (BTreeSet::new(), program.stored.len());
    for phase in tasks.regions.iter().flat_map(|region| &region.phases) {
        // The tasks of one phase share an equal fold.
        let folds: BTreeSet<_> =
            phase.tasks.iter().flat_map(|&id| Needs::of_task(&tasks.graph, &tasks.tasks[id]).folds).collect();
        let origins = folds.iter().filter_map(|fold| tasks.origins.get(fold));
        program.stored.extend(origins.filter(|&&origin| !computed.insert(origin)));
    }
    program.stored.len() > stored_before
}
