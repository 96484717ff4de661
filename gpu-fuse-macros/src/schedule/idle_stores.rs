//! Skips a sweep that would only store back what is there.
//!
//! ```text
//! sweep { a = x[i];   x[i] = select(accepted, a + d[i], a) }
//! ```
//! becomes
//! ```text
//! if accepted { sweep { a = x[i];   x[i] = a + d[i] } }
//! ```

use crate::loop_ir::{ExprId, Graph, Plan, Stmt};
use crate::ops::Elementwise;

pub fn skip_idle_stores(plan: &mut Plan) {
    search(&plan.graph, &mut plan.body);
}

fn search(graph: &Graph, body: &mut [Stmt]) {
    for stmt in body {
        let Some(sweep) = stmt.as_sweep() else {
            stmt.bodies_mut().iter_mut().for_each(|body| search(graph, body));
            continue;
        };
        let stores = stmt.walk().filter(|(it, _)| matches!(it, Stmt::Store { .. }));
        let mut stores = Vec::from_iter(stores.map(|(it, _)| as_update(graph, it))).into_iter();
        let Some(Some((side @ (condition, holds), _))) = stores.next().filter(|_| sweep.folds.is_empty()) else {
            continue;
        };
        if stores.all(|update| update.is_some_and(|(other, _)| other == side)) {
            let mut taken = vec![stmt.clone()];
            store_new_values(graph, &mut taken);
            *stmt = Stmt::If { condition, sides: if holds { [taken, Vec::new()] } else { [Vec::new(), taken] } };
        }
    }
}

/// For a store that chooses on a scalar between the old value and a new one: that scalar and what it must be for the
/// new value, and that value.
fn as_update(graph: &Graph, stmt: &Stmt) -> Option<((ExprId, bool), ExprId)> {
    let &Stmt::Store { place, value } = stmt else { return None };
    let &[condition, a, b] = graph[value].op.as_map(Elementwise::Select)? else { return None };
    let is_old = |id: ExprId| graph[id].op.as_load().is_some() && graph.is_same_place(id, place);
    (graph.depth(condition) == 0 && is_old(a) != is_old(b))
        .then(|| ((condition, is_old(b)), if is_old(b) { a } else { b }))
}

fn store_new_values(graph: &Graph, body: &mut [Stmt]) {
    for stmt in body {
        if let (Some((_, new)), Stmt::Store { value, .. }) = (as_update(graph, stmt), &mut *stmt) {
            *value = new;
        }
        stmt.bodies_mut().iter_mut().for_each(|body| store_new_values(graph, body));
    }
}
