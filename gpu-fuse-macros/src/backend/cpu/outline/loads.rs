//! The choices for a load of a block: how it reaches memory, and whether it prefetches.

use super::{Item, Method, Outliner};
use crate::backend::lanes::Nesting;
use crate::contract::DomainKind;
use crate::loop_ir::{ExprId, Graph, Plan, Stmt, Sweep, Touch, Turns};
use crate::ops::{Elementwise, Prim};
use std::collections::BTreeSet;

/// More arrays than this keep memory busy by themselves, unless the sweep stops for a row's other passes.
const MOST_STREAMS: usize = 3;

/// The loads that prefetch, if `sweep` has the lanes.
pub(super) fn streams(plan: &Plan, sweep: &Sweep) -> Vec<ExprId> {
    let (graph, domain) = (&plan.graph, &plan.domains[sweep.domain]);
    let depth = plan.path(domain.parent).len();
    let is_stream = |&id: &ExprId| {
        let Some(load) = graph[id].op.as_load() else { return false };
        let subscript = &graph.subscripts[load.subscript];
        let is_gather = load.computed.iter().any(|&index| graph.indices(index).has_depth(depth));
        // What every row reads is in the cache already.
        let is_new = subscript.follows(0) || domain.kind == DomainKind::Values;
        subscript.follows(depth) && is_new && !is_gather && graph.is_memory(load.subscript)
    };
    let streams: Vec<_> = sweep.body.iter().filter_map(Stmt::as_let).filter(is_stream).collect();
    if domain.parent.is_some() || streams.len() <= MOST_STREAMS { streams } else { Vec::new() }
}

impl Outliner {
    /// Asking for much at once stalls the processor as loading it would. So where several passes over a row have the
    /// same load, each asks for a part of the next row.
    pub(super) fn prefetch<'a>(&mut self, load: ExprId) -> Option<Item<'a>> {
        self.streams.contains(&load).then(|| {
            let part = self.prefetched.iter().filter(|&&id| id == load).count();
            self.prefetched.push(load);
            Item::Prefetch { load, part, parts: self.times_loaded(load) }
        })
    }

    fn times_loaded(&self, load: ExprId) -> usize {
        self.touches.iter().filter(|touch| touch.id == load && !touch.writes).count()
    }

    /// The nest's loads and stores that may touch what `load` does.
    pub(super) fn overlapping(&self, graph: &Graph, load: ExprId) -> impl Iterator<Item = &Touch> {
        self.touches.iter().filter(move |touch| graph.may_overlap(load, touch.id, Turns::Same))
    }

    fn is_unchanged(&self, graph: &Graph, load: ExprId) -> bool {
        !self.overlapping(graph, load).any(|touch| touch.writes)
    }

    pub(super) fn method(&self, at: &Nesting, id: ExprId) -> Method {
        let load = at.graph.load(id);
        if let Some(lookup) = self.lookup(at, id) {
            lookup
        } else if !at.follows_lanes(at.access(id).1) || load.computed.iter().any(|&index| at.varies(index)) {
            Method::Gather
        } else if at.graph.is_memory(load.subscript) {
            Method::Strided { may_be_borrowed: self.is_unchanged(at.graph, id) }
        } else {
            Method::Positions
        }
    }

    /// Recognises `x[columns]`, the heart of a sparse product. A lookup widens and checks its indices as it uses them,
    /// which spares two loops over the lanes.
    fn lookup(&self, at: &Nesting, id: ExprId) -> Option<Method> {
        let (graph, load) = (at.graph, at.graph[id].op.as_load()?);
        let &[index] = &load.computed[..] else { return None };
        let &[keys] = graph[index].op.as_map(Elementwise::Cast)? else { return None };
        let &[checked, extent] = graph[load.guard?].op.as_map(Elementwise::Apply(Prim::Lt))? else { return None };
        // Keys that come from memory, and are not updated there, are a slice however the loops are grouped.
        let is_loaded = graph[keys].op.as_load().is_some() && self.times_loaded(keys) > 0;
        let is_slice = at.varies(keys) && is_loaded && self.is_unchanged(graph, keys);
        let is_lookup = checked == index && is_slice && !at.follows_lanes(at.access(id).1) && !at.varies(extent);
        is_lookup.then_some(Method::Lookup { keys, extent })
    }

    /// `body` without the indices and guards that only lookups would need.
    pub(super) fn without_lookup_operands<'a>(&self, at: &Nesting, body: &'a [Stmt]) -> Vec<&'a Stmt> {
        let is_lookup = |stmt: &Stmt| stmt.as_let().is_some_and(|id| self.lookup(at, id).is_some());
        let spare: Vec<_> = body.iter().filter(|stmt| is_lookup(stmt)).flat_map(|it| it.operands(at.graph)).collect();
        let (mut kept, mut needed) = (Vec::new(), BTreeSet::new());
        for stmt in body.iter().rev() {
            if stmt.as_let().is_some_and(|id| spare.contains(&id) && !needed.contains(&id)) {
                continue;
            }
            if !is_lookup(stmt) {
                needed.extend(at.graph.uses(stmt));
            }
            kept.push(stmt);
        }
        kept.reverse();
        kept
    }
}
