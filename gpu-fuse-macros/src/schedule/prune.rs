//! Removes the statements that nothing needs. Above all, those are the stores to scratch memory whose readers have all
//! been given the value itself.
//!
//! ```text
//! sweep { v = exp(x[i]);   t[i] = v;   y[i] = v * v }
//! ```
//! where nothing loads from `t`, becomes
//! ```text
//! sweep { v = exp(x[i]);   y[i] = v * v }
//! ```

use crate::loop_ir::{BufferId, Domain, DomainId, ExprId, Graph, Plan, Stmt, VariableId, walk};
use index_vec::IndexVec;
use std::collections::{BTreeMap, BTreeSet, HashSet};

pub fn prune(plan: &mut Plan) {
    let mut before = Inputs::of(&plan.graph, &plan.body);
    loop {
        let body = std::mem::take(&mut plan.body);
        plan.body = Pruner { graph: &plan.graph, inputs: &before, live: HashSet::new() }.body(body);
        let after = Inputs::of(&plan.graph, &plan.body);
        if after == before {
            break;
        }
        before = after;
    }
    drop_unused_domains(plan);
}

/// The buffers and the variables that some statement reads.
#[derive(PartialEq)]
struct Inputs {
    buffers: BTreeSet<BufferId>,
    variables: BTreeSet<VariableId>,
}

impl Inputs {
    fn of(graph: &Graph, body: &[Stmt]) -> Inputs {
        let read = |(stmt, _): (&Stmt, _)| {
            if let Stmt::Read { variable, .. } | Stmt::Declare { copy_of: Some(variable), .. } = *stmt {
                Some(variable)
            } else {
                None
            }
        };
        let buffers =
            graph.touches(body).filter(|touch| !touch.writes).map(|touch| graph.buffer_id(touch.id)).collect();
        Inputs { buffers, variables: walk(body).filter_map(read).collect() }
    }
}

/// Goes backwards through the code.
struct Pruner<'a> {
    graph: &'a Graph,
    inputs: &'a Inputs,
    /// The values that later statements use.
    live: HashSet<ExprId>,
}

impl Pruner<'_> {
    fn body(&mut self, mut body: Vec<Stmt>) -> Vec<Stmt> {
        let mut kept = Vec::new();
        while let Some(mut stmt) = body.pop() {
            if let Stmt::If { condition, sides } = &mut stmt
                && self.graph.as_integer(*condition) == Some(0)
            {
                body.append(&mut sides[1]);
            } else if self.is_needed(&mut stmt) {
                self.live.extend(stmt.operands(self.graph));
                kept.push(stmt);
            }
        }
        kept.reverse();
        kept
    }

    /// It also prunes the bodies within `stmt`.
    fn is_needed(&mut self, stmt: &mut Stmt) -> bool {
        if let Stmt::Sweep(sweep) = stmt {
            sweep.folds.retain(|fold| self.live.contains(fold));
        }
        stmt.bodies_mut().iter_mut().for_each(|body| *body = self.body(std::mem::take(body)));
        match stmt {
            Stmt::Let(id) | Stmt::Read { id, .. } => self.live.remove(id),
            Stmt::Declare { variable, .. } | Stmt::Assign { variable, .. } => self.inputs.variables.contains(variable),
            Stmt::Store { place, .. } => {
                let buffer = self.graph.buffer_id(*place);
                !self.graph.buffers[buffer].memory.is_scratch() || self.inputs.buffers.contains(&buffer)
            }
            Stmt::Feed { fold, .. } => self.live.contains(fold),
            Stmt::Sweep(sweep) => {
                sweep.folds.iter().for_each(|fold| _ = self.live.remove(fold));
                !sweep.body.is_empty()
            }
            Stmt::Combine(totals) | Stmt::Check(totals) => {
                totals.retain(|total| self.live.contains(total));
                !totals.is_empty()
            }
            Stmt::If { sides, .. } => sides.iter().any(|side| !side.is_empty()),
            Stmt::Agree(_)
            | Stmt::Barrier
            | Stmt::TeamBarrier
            | Stmt::Loop { .. }
            | Stmt::Solo(_)
            | Stmt::Jump(_)
            | Stmt::Report(_)
            | Stmt::Log(..) => true,
        }
    }
}

pub(super) fn drop_unused_domains(plan: &mut Plan) {
    fn renumber(body: &mut [Stmt], new: &BTreeMap<DomainId, DomainId>) {
        for stmt in body {
            if let Stmt::Sweep(sweep) = stmt {
                sweep.domain = new[&sweep.domain];
            }
            stmt.bodies_mut().iter_mut().for_each(|body| renumber(body, new));
        }
    }
    let used: BTreeSet<_> =
        walk(&plan.body).filter_map(|(stmt, _)| stmt.as_sweep()).map(|sweep| sweep.domain).collect();
    let new: BTreeMap<_, _> = used.into_iter().zip((0..).map(DomainId::new)).collect();
    let old = std::mem::take(&mut plan.domains).into_iter_enumerated().filter(|(id, _)| new.contains_key(id));
    plan.domains =
        old.map(|(_, it)| Domain { parent: it.parent.map(|parent| new[&parent]), ..it }).collect::<IndexVec<_, _>>();
    renumber(&mut plan.body, &new);
}
