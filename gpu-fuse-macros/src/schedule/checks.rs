//! Spares a check its barrier. Threads need not agree on a fault that nothing but the status depends on: whichever
//! finds it reports it.
//!
//! ```text
//! loop { sweep { feed f with (ids[k, i] >= n);   y[i] += x[ids[k, i]] }   combine f   status = max(status, f) }
//! ```
//! has `check f` in place of the combine.
//!
//! A fault must still end every loop. One round the check is ended by that, which compares notes once in many turns. A
//! later loop must not begin, as it could report a fault that only follows from the first. So the threads agree on the
//! status once before it: after the loop that has the check, or else by the combine, which then stays.

use crate::loop_ir::{ExprId, Graph, Plan, Stmt, escapes, has_loop, walk};
use crate::ops::{Prim, Reducer};
use std::slice::from_ref;

pub fn relax_checks(plan: &mut Plan) {
    if plan.interface.can_fault {
        search(&plan.graph, &mut plan.body, Position { is_in_loop: false, loop_follows: false });
    }
}

/// Where a body stands among loops.
#[derive(Clone, Copy)]
struct Position {
    is_in_loop: bool,
    /// After it, another loop than those round it may begin before the threads agree.
    loop_follows: bool,
}

fn search(graph: &Graph, body: &mut Vec<Stmt>, position: Position) {
    let has_check = |stmt: &Stmt| stmt.walk().any(|(stmt, _)| matches!(stmt, Stmt::Check(_)));
    for index in (0..body.len()).rev() {
        let (earlier, rest) = body.split_at_mut(index);
        let (stmt, rest) = rest.split_first_mut().expect("it is within the body");
        // Within a loop, an earlier loop comes again on the next turn.
        let loop_follows = position.loop_follows || has_loop(rest) || position.is_in_loop && has_loop(earlier);
        let may_skip_agreeing = loop_follows && escapes(from_ref(stmt));
        if let Stmt::Loop { body: inner, .. } = stmt {
            search(graph, inner, Position { is_in_loop: true, loop_follows: may_skip_agreeing });
            if let Some(status) = graph.status.filter(|_| loop_follows && has_check(stmt)) {
                body.insert(index + 1, Stmt::Agree(status));
            }
        } else if let (Stmt::If { sides, .. }, false) = (&mut *stmt, position.is_in_loop) {
            // Within a loop, a check that later turns skip would never compare notes.
            sides.iter_mut().for_each(|side| search(graph, side, Position { loop_follows, ..position }));
        } else if let Stmt::Combine(totals) = stmt
            && !loop_follows
            && totals.iter().all(|&total| is_only_a_fault(graph, total, rest))
        {
            *stmt = Stmt::Check(std::mem::take(totals));
        }
    }
}

/// Whether `total` is a fault code that goes into the status on every path through `rest`. Any other use of it then
/// matters only in a call that fails.
fn is_only_a_fault(graph: &Graph, total: ExprId, rest: &[Stmt]) -> bool {
    let includes =
        |value: ExprId| graph.reachable([value], |id| graph[id].op.as_prim() == Some(Prim::Maximum)).contains(&total);
    let jumps = |side: &[Stmt]| walk(side).any(|(stmt, _)| matches!(stmt, Stmt::Jump(_)));
    if graph[total].op.as_fold().is_none_or(|fold| fold.reducer != Reducer::Max) {
        return false;
    }
    for stmt in rest {
        let status = if let Stmt::Assign { variable, value } = *stmt {
            Some(value).filter(|_| graph.status == Some(variable))
        } else if let Stmt::Report(value) = *stmt {
            Some(value)
        } else {
            None
        };
        if status.is_some_and(includes) {
            return true;
        }
        if matches!(stmt, Stmt::Jump(_))
            || stmt.bodies().iter().any(|side| jumps(side) && !is_only_a_fault(graph, total, side))
        {
            return false;
        }
    }
    false
}
