//! Finds the loops that could run within each row, if only all their sweeps went row by row. The program is then
//! lowered again, and does that in their regions.
//!
//! ```text
//! loop { sweep i, j { w[i, j] = Sum of m[i, j, k] * v[i, k] }   sweep i { .. sweep j { v[i, j] = w[i, j] / n } } }
//! ```
//! has a barrier after each sweep. It needs none once the first is `sweep i { sweep j { .. } }`.

use super::independent_sweeps;
use crate::array_ir::Program;
use crate::contract::DomainKind;
use crate::loop_ir::{Plan, Stmt, Sweep};
use crate::passes::Policy;
use crate::schedule::barriers::needs_barrier;

/// Returns whether it found any.
pub fn split_into_rows(program: &mut Program, plan: &Plan, policy: Policy) -> bool {
    let known = program.swept_by_rows.len();
    search(program, plan, &plan.body, policy);
    program.swept_by_rows.len() > known
}

fn search(program: &mut Program, plan: &Plan, body: &[Stmt], policy: Policy) {
    for stmt in body.iter().filter(|stmt| stmt.as_sweep().is_none()) {
        let stmts = std::slice::from_ref(stmt);
        if matches!(stmt, Stmt::Loop { .. }) && gains(plan, stmts, policy) {
            let stores = plan.graph.touches(stmts).filter(|touch| touch.writes);
            program.swept_by_rows.extend(stores.map(|store| plan.graph[store.id].region));
        } else {
            stmt.bodies().iter().for_each(|body| search(program, plan, body, policy));
        }
    }
}

fn gains(plan: &Plan, stmts: &[Stmt], policy: Policy) -> bool {
    let Some(sweeps) = independent_sweeps(plan, stmts) else { return false };
    let extents = |sweep: &Sweep| &plan.graph.spaces[plan.domains[sweep.domain].space];
    let split: Vec<_> = sweeps.iter().filter(|sweep| extents(sweep).len() > 1).collect();
    // The passes over a row would become loops within one thread. That suits only short ones, so it needs a second
    // kernel for the rest.
    let may_split = |sweep: &&&Sweep| policy == Policy::Generous || plan.kind(sweep.domain) == DomainKind::Flat;
    !split.is_empty()
        && split.iter().all(may_split)
        && sweeps.iter().all(|sweep| extents(sweep)[0] == extents(sweeps[0])[0])
        && plan.graph.on_host(extents(sweeps[0])[0])
        && plan.graph.are_rows_apart(stmts, 0)
        && needs_barrier(plan, stmts)
}
