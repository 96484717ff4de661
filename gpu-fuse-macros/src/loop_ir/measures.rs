//! What a plan needs of the machine, from which the runtime sizes a launch.

use super::{BufferId, DomainId, ExprId, Graph, Plan, Stmt, walk};
use crate::contract::{Collective, DomainKind};
use crate::ops::{Prim, Reducer};
use std::collections::BTreeSet;

/// How often a plan's threads meet.
#[derive(Default)]
pub struct Counts {
    pub combines: usize,
    /// The barriers of the whole grid, but for the combines. A collective that waits counts as one, and so does a
    /// check in a loop.
    pub barriers: usize,
    /// The most folds that are merged at once.
    pub most_folds: usize,
}

/// Costs are counted in quarters of a load, so that cheap arithmetic is a whole number.
const LOAD: usize = 4;

impl Plan {
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for (stmt, _) in walk(&self.body) {
            if let Stmt::Combine(folds) | Stmt::Sweep(super::Sweep { folds, .. }) = stmt {
                counts.most_folds = counts.most_folds.max(folds.len());
            }
            let collective = stmt.as_sweep().and_then(|sweep| self.kind(sweep.domain).as_collective());
            counts.combines += usize::from(matches!(stmt, Stmt::Combine(_)));
            counts.barriers += usize::from(
                collective.is_some_and(|it| it.row().waits)
                    || stmt.as_sweep().is_some_and(|it| self.fills_per_block(it))
                    || matches!(stmt, Stmt::Barrier | Stmt::Agree(_)),
            );
            if let Stmt::Loop { body, .. } = stmt {
                counts.barriers += body.iter().filter(|stmt| matches!(stmt, Stmt::Check(_))).count();
            }
        }
        counts
    }

    /// Whether it has so many sweeps that NVRTC's time would grow faster than their number, were each at its fastest.
    pub fn is_long(&self) -> bool {
        const MOST_SWEEPS: usize = 24;
        walk(&self.body).filter(|(stmt, _)| stmt.as_sweep().is_some()).count() > MOST_SWEEPS
    }

    /// The scratch buffers that some access uses, in order.
    pub fn scratch_buffers(&self) -> Vec<BufferId> {
        let used = self.accesses.iter().map(|access| self.graph.subscripts[access.subscript].buffer);
        let scratch: BTreeSet<_> = used.filter(|&buffer| self.graph.buffers[buffer].memory.is_scratch()).collect();
        scratch.into_iter().collect()
    }

    /// Whether it has copies by columns and nothing else that is optional, so that a CPU always takes the next plan.
    pub fn is_only_for_gpus(&self) -> bool {
        let optional =
            self.scratch_buffers().into_iter().map(|it| &self.graph.buffers[it]).filter(|it| it.is_optional());
        optional.map(|buffer| buffer.oversize.is_none()).min().unwrap_or(false)
    }

    /// The values that a GPU keeps on chip for each element of `domain`, apart from what it has loaded.
    pub fn kept_per_element(&self, domain: DomainId) -> BTreeSet<ExprId> {
        let mut kept = self.domains[domain].reused.clone();
        if self.kind(domain) == DomainKind::Results(Collective::VectorScan) {
            let within = walk(&self.body).filter(|&(_, innermost)| innermost == Some(domain));
            kept.extend(within.filter_map(|(stmt, _)| stmt.as_sweep()).flat_map(|values| &values.folds));
        }
        kept
    }

    /// Roughly what an element of one sweep of `domain` costs a CPU, in loads, without the sweeps within it.
    pub fn cost(&self, domain: DomainId) -> usize {
        self.mean_cost(domain, cost)
    }

    /// How much more it costs if the sweep is not vectorised.
    pub fn plain_cost(&self, domain: DomainId) -> usize {
        self.mean_cost(domain, plain_cost)
    }

    /// Whether a loop stands directly in a sweep of `domain`.
    pub fn has_loop(&self, domain: DomainId) -> bool {
        walk(&self.body).any(|(stmt, within)| matches!(stmt, Stmt::Loop { .. }) && within == Some(domain))
    }

    fn mean_cost(&self, domain: DomainId, cost: fn(&Graph, &Stmt) -> usize) -> usize {
        let sweeps = walk(&self.body).filter(|(stmt, _)| stmt.as_sweep().is_some_and(|it| it.domain == domain)).count();
        let within = walk(&self.body).filter(|&(_, innermost)| innermost == Some(domain));
        within.map(|(stmt, _)| cost(&self.graph, stmt)).sum::<usize>().div_ceil(LOAD * sweeps.max(1)).max(1)
    }
}

fn cost(graph: &Graph, stmt: &Stmt) -> usize {
    match stmt {
        Stmt::Let(id) if graph[*id].op.as_prim().is_some_and(|prim| prim.is_costly()) => 6 * LOAD,
        Stmt::Let(id) if graph[*id].op.as_load().is_some() => LOAD,
        Stmt::Let(_) => 1,
        Stmt::Feed { fold, .. } => graph[*fold].op.as_fold().map_or(1, |fold| fold.reducer.row().cost) * LOAD,
        // How long it runs is unknown, and likely long.
        Stmt::Loop { .. } => 64 * LOAD,
        Stmt::Sweep(_) | Stmt::Solo(_) | Stmt::Check(_) | Stmt::Agree(_) => 0,
        Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } | Stmt::Store { .. } => LOAD,
        Stmt::Combine(_)
        | Stmt::Barrier
        | Stmt::TeamBarrier
        | Stmt::If { .. }
        | Stmt::Jump(_)
        | Stmt::Report(_)
        | Stmt::Log(..) => LOAD,
    }
}

fn plain_cost(graph: &Graph, stmt: &Stmt) -> usize {
    let prim = stmt.as_let().and_then(|id| graph[id].op.as_prim());
    let reducer =
        if let Stmt::Feed { fold, .. } = stmt { graph[*fold].op.as_fold().map(|it| it.reducer) } else { None };
    // A loop's counters and tests hide behind the wait for each turn, which the runtime adds.
    let is_work =
        stmt.as_let().map_or(matches!(stmt, Stmt::Store { .. } | Stmt::Feed { .. }), |id| graph.depth(id) > 0);
    match (prim, reducer) {
        _ if !is_work => 0,
        (Some(Prim::Div | Prim::Sqrt), _) => 12 * LOAD,
        (Some(Prim::Wrap | Prim::Min | Prim::Max | Prim::Minimum | Prim::Maximum), _) => 3 * LOAD,
        // Each of these waits for a long chain of instructions.
        (Some(prim), _) if prim.is_costly() => 10 * cost(graph, stmt),
        (_, Some(reducer)) if !matches!(reducer, Reducer::Sum | Reducer::Norm) => 8 * cost(graph, stmt),
        (Some(_), _) => LOAD,
        (None, _) => cost(graph, stmt) * 5 / 4,
    }
}
