//! Stores the reductions along an axis that more than one sweep would compute. Only the sweeps show which those are,
//! so the program is lowered again after this.
//!
//! ```text
//! let z = dot(m, a);   z / norm(z)
//! ```
//! computes `z` for the norm, and again a level later for the result. So `z` is stored.

use crate::array_ir::Program;
use crate::loop_ir::{Plan, walk};
use crate::passes::{Policy, Sizes};
use std::collections::BTreeSet;

/// Returns whether it stored anything.
pub fn store_repeated(program: &mut Program, plan: &Plan, policy: Policy) -> bool {
    let (graph, mut computed) = (&plan.graph, BTreeSet::new());
    let folds = walk(&plan.body).filter_map(|(stmt, _)| stmt.as_sweep()).flat_map(|sweep| &sweep.folds);
    let origins = folds.filter_map(|&id| graph[id].op.as_fold()).filter(|fold| fold.depth > 0).map(|fold| fold.origin);
    let mut repeated: BTreeSet<_> =
        origins.filter(|&it| !computed.insert(it)).map(|it| graph.origins[it].node).collect();
    repeated.retain(|id| !program.stored.contains(id));
    if !repeated.is_empty() && policy != Policy::Generous {
        let sizes = Sizes::of(program);
        repeated.retain(|&id| sizes.may_store(&program.graph[id].shape));
    }
    // A reduction within one of these is repeated only because that is.
    let operands = repeated.iter().flat_map(|&id| program.graph.operands(id)).copied();
    let within = program.graph.reachable(operands, |id| program.graph.rank(id) > 0 && !program.stored.contains(&id));
    let is_few = repeated.len() <= MOST_ONE_BY_ONE;
    program.stored.extend(repeated.iter().filter(|id| !is_few || within.binary_search(id).is_err()));
    !repeated.is_empty()
}

/// With more than these, all are stored at once, since lowering again for each would take too long.
const MOST_ONE_BY_ONE: usize = 4;
