//! Moves a loop whose elements or rows never meet inside its sweep, where no thread waits for another. The sweeps just
//! before and after the loop join in, if they can. The arrays of a flat sweep become registers:
//!
//! ```text
//! sweep { z[i] = 0 }   loop { sweep { z[i] = z[i]² + c[i] } }   sweep { out[i] = z[i] }
//! ```
//! becomes
//! ```text
//! sweep { z = 0;   c = c[i];   loop { z = z² + c }   out[i] = z }
//! ```
//! Rows stay in memory, and only the team of each waits between its passes. So does an array of which each turn takes
//! another element, as in `x[i, j] += x[i, j - 1]`.

mod join;
mod merge;
mod split;

pub use join::join_rows;
pub use split::split_into_rows;

use crate::contract::DomainKind;
use crate::loop_ir::{BufferId, ExprId, Graph, Plan, SpaceId, Stmt, Sweep, Turns, VariableId, escapes, has_loop, walk};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

pub fn interchange(plan: &mut Plan) {
    let body = take(&mut plan.body);
    let reads = Reads::of(&plan.graph, &body);
    plan.body = Interchange { plan, reads }.body(body, false);
}

/// How many statements read each buffer and each variable.
#[derive(Default)]
struct Reads {
    buffers: BTreeMap<BufferId, usize>,
    variables: BTreeMap<VariableId, usize>,
}

impl Reads {
    fn of(graph: &Graph, body: &[Stmt]) -> Reads {
        let mut reads = Reads::default();
        for (stmt, _) in walk(body) {
            if let Some(touch) = stmt.touch(graph).filter(|touch| !touch.writes) {
                *reads.buffers.entry(graph.buffer_id(touch.id)).or_default() += 1;
            } else if let Stmt::Read { variable, .. } = stmt {
                *reads.variables.entry(*variable).or_default() += 1;
            }
        }
        reads
    }
}

struct Interchange<'a> {
    plan: &'a mut Plan,
    /// Those of the whole kernel.
    reads: Reads,
}

/// Statements in a row that can become one sweep.
struct Run {
    space: SpaceId,
    kind: DomainKind,
    /// For a flat sweep: the place of a store to each element that is written, and that can have a register.
    places: Vec<ExprId>,
}

impl Interchange<'_> {
    fn body(&mut self, mut body: Vec<Stmt>, is_in_loop: bool) -> Vec<Stmt> {
        let mut next = 0;
        while next < body.len() {
            let (mut start, mut end) = (next, next + 1);
            next += 1;
            let is_loop = matches!(body[start], Stmt::Loop { .. });
            let Some(Run { kind, .. }) = is_loop.then(|| self.as_run(&body[start..end])).flatten() else {
                if body[start].as_sweep().is_none() {
                    body[start].bodies_mut().iter_mut().for_each(|it| *it = self.body(take(it), is_in_loop || is_loop));
                }
                continue;
            };
            let fits = |stmts: &[Stmt]| self.as_run(stmts).is_some_and(|run| run.kind == kind);
            while start > 0 && fits(&body[start - 1..end]) {
                start -= 1;
            }
            while end < body.len() && fits(&body[start..=end]) {
                end += 1;
            }
            let (stmts, later) = (&body[start..end], &body[end..]);
            let run = self.as_run(stmts).expect("it was just tried");
            // The sweep works on copies of the scalar variables, and a thread with no element never runs it. So the
            // scalar code runs again by itself, if what follows needs it.
            let scalar =
                if self.has_scalar_results(stmts, later, is_in_loop) { without_sweeps(stmts) } else { Vec::new() };
            let merged: Vec<_> = [self.merge(&run, stmts, is_in_loop)].into_iter().chain(scalar).collect();
            next = start + merged.len();
            body.splice(start..end, merged);
        }
        body
    }

    fn as_run(&self, stmts: &[Stmt]) -> Option<Run> {
        let (plan, graph, sweeps) = (&*self.plan, &self.plan.graph, independent_sweeps(self.plan, stmts)?);
        let space = plan.domains[sweeps.first()?.domain].space;
        if sweeps.iter().any(|sweep| plan.domains[sweep.domain].space != space) || graph.moves(space) {
            return None;
        }
        let are_apart = || (0..graph.spaces[space].len()).all(|axis| graph.are_rows_apart(stmts, axis));
        if sweeps.iter().any(|sweep| plan.kind(sweep.domain) == DomainKind::Rows) {
            let (mut folds, mut all) = (BTreeSet::new(), walk(stmts).filter_map(|(stmt, _)| stmt.as_sweep()));
            let are_distinct = all.all(|sweep| sweep.folds.iter().all(|&fold| folds.insert(fold)));
            return (are_distinct && are_apart()).then_some(Run { space, kind: DomainKind::Rows, places: Vec::new() });
        }
        let mut places: Vec<ExprId> = Vec::new();
        for store in graph.touches(stmts).filter(|touch| touch.writes) {
            if !places.iter().any(|&place| graph.is_same_place(place, store.id)) {
                places.push(store.id);
            }
        }
        let is_own = |id: ExprId, place: ExprId| {
            graph.operands(place).iter().all(|&guard| graph.on_host(guard))
                && (graph.is_same_place(id, place) || !graph.may_overlap(id, place, Turns::Different))
        };
        let (places, others): (Vec<_>, Vec<_>) =
            places.into_iter().partition(|&place| graph.touches(stmts).all(|touch| is_own(touch.id, place)));
        (others.is_empty() || are_apart()).then_some(Run { space, kind: DomainKind::Flat, places })
    }

    /// Whether other code needs a value or a variable that the scalar code of `stmts` computes.
    fn has_scalar_results(&self, stmts: &[Stmt], later: &[Stmt], is_in_loop: bool) -> bool {
        let (graph, own) = (&self.plan.graph, Reads::of(&self.plan.graph, stmts).variables);
        let values: BTreeSet<_> = stmts.iter().flat_map(Stmt::defined).collect();
        let is_needed = |variable: VariableId| {
            let mentions = |stmt: &&Stmt| stmt.walk().any(|(stmt, _)| stmt.variable() == Some(variable));
            let is_set_first = matches!(stmts.iter().find(mentions), Some(Stmt::Assign { .. }));
            own.get(&variable) < self.reads.variables.get(&variable) || is_in_loop && !is_set_first
        };
        let mut assigned =
            walk(stmts).filter(|(stmt, _)| matches!(stmt, Stmt::Assign { .. })).filter_map(|(it, _)| it.variable());
        assigned.any(is_needed) || later.iter().flat_map(|stmt| graph.uses(stmt)).any(|id| values.contains(&id))
    }
}

/// The outermost sweeps of `stmts`, if no thread waits for another there, no jump leaves, and only sweeps store.
fn independent_sweeps<'a>(plan: &Plan, stmts: &'a [Stmt]) -> Option<Vec<&'a Sweep>> {
    let mut sweeps = Vec::new();
    for (stmt, _) in walk(stmts).filter(|(_, within)| within.is_none()) {
        match stmt {
            Stmt::Sweep(sweep) => {
                let is_plain = matches!(plan.kind(sweep.domain), DomainKind::Flat | DomainKind::Rows);
                sweeps.push(Some(sweep).filter(|_| is_plain && !has_loop(&sweep.body) && sweep.folds.is_empty())?);
            }
            Stmt::Let(_)
            | Stmt::Read { .. }
            | Stmt::Assign { .. }
            | Stmt::If { .. }
            | Stmt::Loop { .. }
            | Stmt::Jump(_) => {}
            Stmt::Store { .. }
            | Stmt::Declare { .. }
            | Stmt::Feed { .. }
            | Stmt::Report(_)
            | Stmt::Log(..)
            | Stmt::Solo(_) => {
                return None;
            }
            Stmt::Combine(_) | Stmt::Check(_) | Stmt::Agree(_) | Stmt::Barrier | Stmt::TeamBarrier => return None,
        }
    }
    (!escapes(stmts)).then_some(sweeps)
}

fn without_sweeps(stmts: &[Stmt]) -> Vec<Stmt> {
    let mut scalar: Vec<_> = stmts.iter().filter(|stmt| stmt.as_sweep().is_none()).cloned().collect();
    scalar.iter_mut().flat_map(Stmt::bodies_mut).for_each(|body| *body = without_sweeps(body));
    scalar
}
