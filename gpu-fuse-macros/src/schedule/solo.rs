//! Gives each loop of scalar code that touches memory to one thread. Its steps then need no barrier between them, and
//! the other threads do not repeat its loads.
//!
//! ```text
//! loop { y[i] += y[i - 1];   s += y[i] }   sweep { y[j] /= s }
//! ```
//! becomes
//! ```text
//! solo { loop { y[i] += y[i - 1];   s += y[i] }   t[] = s }   s = t[]   sweep { y[j] /= s }
//! ```
//! where `t` is scratch memory. If only scalar code follows the loop, that thread does all the rest instead.

use crate::array_ir::RegionId;
use crate::loop_ir::{Buffer, Expr, Graph, Load, Memory, Op, Plan, Stmt, Subscript, VariableId, escapes, walk};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

pub fn solo(plan: &mut Plan) {
    let (graph, mut body) = (&mut plan.graph, take(&mut plan.body));
    let mut soloist = Soloist { reads: reads(&body), graph };
    let tail = body.iter().rposition(|stmt| !is_scalar(stmt)).map_or(0, |last| last + 1);
    let first = body[tail..].iter().position(|stmt| stmt.walk().any(|(it, _)| walks_memory(soloist.graph, it)));
    let rest = first.map(|first| Stmt::Solo(body.split_off(tail + first)));
    plan.body = soloist.body(body).into_iter().chain(rest).collect();
}

fn is_scalar(stmt: &Stmt) -> bool {
    !stmt.walk().any(|(stmt, _)| matches!(stmt, Stmt::Sweep(_) | Stmt::Combine(_) | Stmt::Check(_) | Stmt::Agree(_)))
}

fn walks_memory(graph: &Graph, stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Loop { body, .. } if graph.touches(body).any(|touch| graph.is_memory(touch.subscript)))
}

/// How many statements read each variable.
fn reads(body: &[Stmt]) -> BTreeMap<VariableId, usize> {
    let mut counts = BTreeMap::new();
    for (stmt, _) in walk(body) {
        if let Stmt::Read { variable, .. } | Stmt::Declare { copy_of: Some(variable), .. } = stmt {
            *counts.entry(*variable).or_default() += 1;
        }
    }
    counts
}

struct Soloist<'a> {
    graph: &'a mut Graph,
    /// Those of the whole kernel.
    reads: BTreeMap<VariableId, usize>,
}

impl Soloist<'_> {
    fn body(&mut self, body: Vec<Stmt>) -> Vec<Stmt> {
        let mut out = Vec::new();
        for mut stmt in body {
            if is_scalar(&stmt) && walks_memory(self.graph, &stmt) && !escapes(std::slice::from_ref(&stmt)) {
                out.extend(self.alone(stmt));
                continue;
            }
            if stmt.as_sweep().is_none() {
                stmt.bodies_mut().iter_mut().for_each(|body| *body = self.body(take(body)));
            }
            out.push(stmt);
        }
        out
    }

    /// `stmt` on one thread, which hands the others the variables that they will read.
    fn alone(&mut self, stmt: Stmt) -> Vec<Stmt> {
        let assigned =
            stmt.walk().filter(|(it, _)| matches!(it, Stmt::Assign { .. })).filter_map(|(it, _)| it.variable());
        let assigned: BTreeSet<_> = assigned.collect();
        let (mut within, mut after) = (vec![stmt], Vec::new());
        let own = reads(&within);
        for variable in assigned.into_iter().filter(|variable| own.get(variable) < self.reads.get(variable)) {
            let (ty, graph) = (self.graph.variables[variable].ty, &mut *self.graph);
            let buffer =
                graph.buffers.push(Buffer::new("a scalar", ty, Vec::new(), Memory::Scratch, graph.buffers.next_idx()));
            let subscript = graph.subscripts.push(Subscript { buffer, indices: Vec::new() });
            let op = Op::Load(Load { subscript, computed: Vec::new(), guard: None, version: 0 });
            let place = graph.add(Expr { op, ty, region: RegionId::ENTRY });
            let id = graph.duplicate(place);
            within.extend([Stmt::Read { id, variable }, Stmt::Store { place, value: id }]);
            after.extend([Stmt::Let(place), Stmt::Assign { variable, value: place }]);
        }
        [Stmt::Solo(within)].into_iter().chain(after).collect()
    }
}
