//! Groups the loads and stores into accesses: one for each subscript in each domain. The kernel is passed an address
//! and strides for each.
//!
//! ```text
//! sweep d0 { feed s with x[i] }   combine s   sweep d0 { x[i] = x[i] / s + y[0] }
//! ```
//! has `x[i]` in `d0`, which two sweeps read and one writes, and `y[0]` in no domain.

use crate::loop_ir::{Access, DomainId, Plan, Stmt, Touch};
use std::collections::BTreeSet;

pub fn find_accesses(plan: &mut Plan) {
    let body = std::mem::take(&mut plan.body);
    search(plan, &body, false);
    plan.body = body;
}

/// `body` is outside all sweeps.
fn search(plan: &mut Plan, body: &[Stmt], is_in_loop: bool) {
    for outermost in body {
        if outermost.as_sweep().is_none() && !outermost.bodies().is_empty() {
            let is_in_loop = is_in_loop || matches!(outermost, Stmt::Loop { .. });
            outermost.bodies().iter().for_each(|body| search(plan, body, is_in_loop));
            continue;
        }
        let branches = outermost.walk().filter(|(stmt, _)| matches!(stmt, Stmt::If { .. }));
        let within = branches.flat_map(|(stmt, _)| plan.graph.touches(std::slice::from_ref(stmt)));
        let conditional: BTreeSet<_> = within.map(|touch| touch.id).collect();
        // The accesses that the current sweep has been counted for.
        let mut counted = BTreeSet::new();
        for (stmt, innermost) in outermost.walk() {
            if stmt.as_sweep().is_some() {
                counted.clear();
            }
            let Some(touch) = stmt.touch(&plan.graph) else { continue };
            let id = plan
                .find_access(touch, innermost)
                .unwrap_or_else(|| plan.accesses.push(unused(plan, touch, innermost)));
            let (operands, path) = (plan.graph.operands(touch.id), plan.path(plan.accesses[id].domain));
            // A batch goes through at once unless its elements have indices or guards of their own.
            let batch = path.iter().rposition(|&domain| plan.kind(domain).is_batched());
            let is_batched = plan.graph[touch.id].op.as_load().is_some()
                && batch.is_some_and(|depth| operands.iter().all(|&it| !plan.graph.indices(it).has_depth(depth)));

            let access = &mut plan.accesses[id];
            access.is_batched |= is_batched;
            access.is_plain &= operands.is_empty() && !conditional.contains(&touch.id);
            access.writes |= touch.writes;
            access.reads |= !touch.writes;
            if counted.insert(id) {
                // A row stays on chip only until its team moves on, so a loop round it makes no difference.
                access.sweeps += if is_in_loop && path.len() == 1 { 2 } else { 1 };
            }
        }
    }
}

fn unused(plan: &Plan, touch: Touch, innermost: Option<DomainId>) -> Access {
    let domain = plan.domain_of(touch, innermost);
    Access {
        subscript: touch.subscript,
        domain,
        ranks: plan.path(domain).into_iter().map(|domain| plan.rank(domain)).collect(),
        computed_indices: plan.graph.subscripts[touch.subscript].computed_indices(),
        reads: false,
        writes: false,
        is_batched: false,
        is_plain: true,
        sweeps: 0,
        on_chip: None,
    }
}
