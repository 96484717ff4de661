//! Finds the work that a GPU's passes over one row can share.
//!
//! ```text
//! pass { m = max(x) }   pass { s = sum(exp(x - m)) }   pass { y = exp(x - m) / s }
//! ```
//! A short row *keeps* `exp(x - m)` in registers from the second pass for the third. A long row has no room for that,
//! but it can take `m` and `s` in one pass. Which a row is, only a call can tell, so the kernel is printed for both.

use super::{Code, Memory, Plan, Role, Stmt, Sweep};
use crate::graph::{Id, Op};
use crate::ops::{Prim, Reducer};
use std::collections::{BTreeMap, BTreeSet};

/// Each takes a register for every element of a thread, which would be better spent on loads.
const MOST_KEPT: usize = 2;

/// What the passes of one class share.
#[derive(Default)]
pub struct Reuse {
    /// Costly values that several passes need.
    pub kept: BTreeSet<Id>,
    /// Leads from a `sum(exp(x - m))` that has a pass to itself to `m`, which is `max(x)`.
    pub shifted_sums: BTreeMap<Id, Id>,
}

/// One for each class.
pub fn reuse(plan: &Plan) -> Vec<Reuse> {
    let mut passes = vec![Vec::new(); plan.classes.len()];
    Stmt::walk(&plan.body, None, &mut |stmt, _| match stmt {
        Stmt::Sweep(sweep) if plan.classes[sweep.class].role == Role::Inner => passes[sweep.class].push(sweep),
        _ => {}
    });
    let of =
        |passes: &Vec<&Sweep>| Reuse { kept: kept(&plan.code, passes), shifted_sums: shifted_sums(&plan.code, passes) };
    passes.iter().map(of).collect()
}

/// Of the values that a pass computes again, the last ones: those that its new work reads.
fn kept(code: &Code, passes: &[&Sweep]) -> BTreeSet<Id> {
    let (mut computed, mut costly, mut kept) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for pass in passes {
        let is_repeated = |stmt: &Stmt| matches!(stmt, Stmt::Let(id) if computed.contains(id));
        Stmt::walk(&pass.body, None, &mut |stmt, _| {
            if !is_repeated(stmt) {
                let is_saving = |id: &Id| computed.contains(id) && costly.contains(id);
                kept.extend(stmt.operands(&code.graph).into_iter().filter(is_saving));
            }
        });
        for stmt in &pass.body {
            let &Stmt::Let(id) = stmt else { continue };
            if is_costly(code, id) || code.graph[id].args.iter().any(|arg| costly.contains(arg)) {
                costly.insert(id);
            }
            computed.insert(id);
        }
    }
    kept.into_iter().take(MOST_KEPT).collect()
}

fn is_costly(code: &Code, id: Id) -> bool {
    let node = &code.graph[id];
    match node.op {
        Op::Apply(prim) => prim.is_costly() || prim.divides() || matches!(prim, Prim::Sqrt | Prim::Recip),
        // A gather. Other loads are held as they are in memory.
        Op::Load { access, .. } => {
            code.buffer_of(access).memory != Memory::Positions
                && node.args.iter().any(|&arg| code.indices(arg).has_depth(1))
        }
        _ => false,
    }
}

fn shifted_sums(code: &Code, passes: &[&Sweep]) -> BTreeMap<Id, Id> {
    let graph = &code.graph;
    let operands = |id: Id, prim: Prim| (graph[id].op == Op::Apply(prim)).then_some(&graph[id].args[..]);
    let folded = |id: Id, by: Reducer| {
        matches!(graph[id].op, Op::Fold { reducer, .. } if reducer == by).then(|| graph[id].args[0])
    };
    let shifted_sum = |pass: &&Sweep| {
        let &[sum] = &pass.folds[..] else { return None };
        let &[shifted] = operands(folded(sum, Reducer::Sum)?, Prim::Exp)? else { return None };
        let &[x, shift] = operands(shifted, Prim::Sub)? else { return None };
        let is_of_row = passes.iter().any(|earlier| earlier.folds.contains(&shift));
        (only_folds(pass) && is_of_row && folded(shift, Reducer::Max)? == x).then_some((sum, shift))
    };
    passes.iter().filter_map(shifted_sum).collect()
}

/// Whether a pass has no effect but its own folds, so that it can be skipped where those are known. It may otherwise
/// store, or feed a total of all the rows, which is also how a fault is reported.
fn only_folds(pass: &Sweep) -> bool {
    let (mut own, mut is_pure) = (pass.folds.clone(), true);
    Stmt::walk(&pass.body, None, &mut |stmt, _| match stmt {
        Stmt::Let(_) | Stmt::Read { .. } => {}
        Stmt::Sweep(inner) => own.extend(&inner.folds),
        Stmt::Feed { fold, .. } => is_pure &= own.contains(fold),
        _ => is_pure = false,
    });
    is_pure
}
