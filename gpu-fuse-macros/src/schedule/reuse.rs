//! Finds the work that a GPU's passes over one row can share.
//!
//! ```text
//! sweep j { m = max(x) }   sweep j { s = sum(exp(x - m)) }   sweep j { y = exp(x - m) / s }
//! ```
//! A short row *reuses* `exp(x - m)`: it stays in registers from the second row pass to the third. A long row has no
//! room for that, but it can take `m` and the *shifted sum* `s` together, in one row pass. Which a row is, only a call
//! can tell, so the kernel is printed for both.

use crate::contract::DomainKind;
use crate::loop_ir::{ExprId, Graph, Op, Plan, Stmt, Sweep, walk};
use crate::ops::{Elementwise, Prim, Reducer};
use std::collections::{BTreeMap, BTreeSet};

/// Each takes a register for every element of a thread, which would be better spent on loads.
const MOST_REUSED: usize = 2;

pub fn reuse_within_rows(plan: &mut Plan) {
    let Plan { graph, domains, body, .. } = plan;
    for (id, domain) in domains.iter_mut_enumerated().filter(|(_, domain)| domain.kind == DomainKind::Inner) {
        let row_passes: Vec<_> =
            walk(body).filter_map(|(stmt, _)| stmt.as_sweep()).filter(|it| it.domain == id).collect();
        domain.reused = reused(graph, &row_passes);
        // The maximum's state must still be in scope where the sum is taken.
        let bodies = walk(body).flat_map(|(stmt, _)| stmt.bodies());
        let siblings =
            bodies.map(|body| body.iter().filter_map(Stmt::as_sweep).filter(|it| it.domain == id).collect::<Vec<_>>());
        domain.shifted_sums = siblings.flat_map(|row_passes| shifted_sums(graph, &row_passes)).collect();
    }
}

/// Of the costly values that a row pass computes again, the last ones: those that its new work reads.
fn reused(graph: &Graph, row_passes: &[&Sweep]) -> BTreeSet<ExprId> {
    // The values that earlier row passes compute, and those of them that are or need something costly.
    let (mut computed, mut costly, mut reused) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for sweep in row_passes {
        let new_work = walk(&sweep.body).filter(|(stmt, _)| stmt.as_let().is_none_or(|id| !computed.contains(&id)));
        reused.extend(new_work.flat_map(|(stmt, _)| stmt.operands(graph)).filter(|id| costly.contains(id)));
        for id in sweep.body.iter().filter_map(Stmt::as_let) {
            if is_costly(graph, id) || graph.operands(id).iter().any(|operand| costly.contains(operand)) {
                costly.insert(id);
            }
            computed.insert(id);
        }
    }
    reused.into_iter().take(MOST_REUSED).collect()
}

fn is_costly(graph: &Graph, id: ExprId) -> bool {
    match &graph[id].op {
        Op::Map(Elementwise::Apply(prim), _) => {
            prim.is_costly() || prim.divides() || matches!(prim, Prim::Sqrt | Prim::Recip)
        }
        // A gather. What other loads read is kept on chip as it is in memory.
        Op::Load(load) => {
            graph.is_memory(load.subscript) && graph.operands(id).iter().any(|&it| graph.indices(it).has_depth(1))
        }
        Op::Map(Elementwise::Cast | Elementwise::Round | Elementwise::Select, _) => false,
        Op::Literal(_)
        | Op::Input(_)
        | Op::Extent { .. }
        | Op::Strip
        | Op::Variable(_)
        | Op::Lent(_)
        | Op::Fold(_)
        | Op::Collective(_) => false,
    }
}

fn shifted_sums(graph: &Graph, row_passes: &[&Sweep]) -> BTreeMap<ExprId, ExprId> {
    let operands = |id: ExprId, prim: Prim| graph[id].op.as_map(Elementwise::Apply(prim));
    let folded = |id: ExprId, by: Reducer| graph[id].op.as_fold().filter(|it| it.reducer == by).map(|it| it.value);
    let shifted_sum = |sweep: &&Sweep| {
        let &[sum] = &sweep.folds[..] else { return None };
        let &[shifted] = operands(folded(sum, Reducer::Sum)?, Prim::Exp)? else { return None };
        let &[x, shift] = operands(shifted, Prim::Sub)? else { return None };
        let is_of_row = row_passes.iter().any(|earlier| earlier.folds.contains(&shift));
        (only_folds(sweep) && is_of_row && folded(shift, Reducer::Max)? == x).then_some((sum, shift))
    };
    row_passes.iter().filter_map(shifted_sum).collect()
}

/// Whether a sweep has no effect but its own folds, so that it can be skipped where those are known. It may otherwise
/// store, or feed a total of all the rows, which is also how a fault is reported.
fn only_folds(sweep: &Sweep) -> bool {
    let mut own = sweep.folds.clone();
    walk(&sweep.body).all(|(stmt, _)| {
        own.extend(stmt.as_sweep().iter().flat_map(|inner| &inner.folds));
        matches!(stmt, Stmt::Let(_) | Stmt::Read { .. } | Stmt::Sweep(_))
            || matches!(stmt, Stmt::Feed { fold, .. } if own.contains(fold))
    })
}
