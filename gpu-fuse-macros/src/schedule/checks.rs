//! Spares a check its barrier. Threads need not agree on a fault that nothing but the status depends on: whichever
//! finds it reports it.
//!
//! ```text
//! loop { sweep { feed f with (ids[k, i] >= n);   y[i] += x[ids[k, i]] }   combine f   status = max(status, f) }
//! ```
//! has `check f` in place of the combine.
//!
//! A fault must still end every loop. One round the check is ended by that, which compares notes once in many turns.
//! Where another loop could follow, the combine stays.

use crate::loop_ir::{ExprId, Graph, Plan, Stmt, has_loop, walk};
use crate::ops::{Prim, Reducer};

pub fn relax_checks(plan: &mut Plan) {
    if plan.interface.can_fault {
        search(&plan.graph, &mut plan.body, Position::Straight);
    }
}

/// Where a body stands among loops.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// It is in no loop, and none follows it.
    Straight,
    /// It is the body of a loop. The only loops that can run after it are those round it.
    EveryTurn,
}

fn search(graph: &Graph, body: &mut [Stmt], position: Position) {
    let last_loop = body.iter().rposition(|stmt| has_loop(std::slice::from_ref(stmt)));
    // Within a loop, an earlier loop comes again on the next turn.
    if position == Position::EveryTurn && last_loop.is_some_and(|last| has_loop(&body[..last])) {
        return;
    }
    for index in last_loop.unwrap_or(0)..body.len() {
        let (stmt, rest) = body[index..].split_first_mut().expect("it is within the body");
        if let Stmt::Loop { body, .. } = stmt {
            search(graph, body, Position::EveryTurn);
        } else if let (Stmt::If { sides, .. }, Position::Straight) = (&mut *stmt, position) {
            sides.iter_mut().for_each(|side| search(graph, side, position));
        } else if let Stmt::Combine(totals) = stmt
            && (position == Position::Straight || last_loop.is_none())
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
