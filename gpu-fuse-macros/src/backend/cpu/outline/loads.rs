//! The choices for a load of a block: how it reaches memory, and whether it prefetches.

use super::masks::tests;
use super::{Item, Method, Outliner, Roll};
use crate::backend::collective::only_lends;
use crate::backend::lanes::Nesting;
use crate::contract::DomainKind;
use crate::loop_ir::{ExprId, Graph, Plan, Stmt, Sweep, Touch, Turns, has_loop};
use crate::ops::{Elementwise, Prim};
use std::collections::BTreeSet;
use std::slice::from_ref;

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
        let turns = if self.repeats { Turns::Different } else { Turns::Same };
        self.touches.iter().filter(move |touch| graph.may_overlap(load, touch.id, turns))
    }

    pub(super) fn is_unchanged(&self, graph: &Graph, load: ExprId) -> bool {
        !self.overlapping(graph, load).any(|touch| touch.writes)
    }

    /// How the load `id` of `body` gets its elements.
    pub(super) fn method(&self, at: &Nesting, id: ExprId, body: &[Stmt]) -> Method {
        let load = at.graph.load(id);
        // A slice lasts only as long as its body, so only the stores of that can change it.
        let changes = |stmt: &Stmt| {
            let turns = if has_loop(from_ref(stmt)) { Turns::Different } else { Turns::Same };
            at.graph.touches(from_ref(stmt)).any(|it| it.writes && at.graph.may_overlap(id, it.id, turns))
        };
        let may_be_borrowed = self.is_unchanged(at.graph, id) || !body.iter().any(changes);
        if let Some(lookup) = self.lookup(at, id) {
            lookup
        } else if let Some(rolls) = rolls(at, id, &self.carried) {
            Method::Rolled { rolls, may_be_borrowed }
        } else if !at.follows_lanes(at.access(id).1) || load.computed.iter().any(|&index| at.varies(index)) {
            Method::Gather { may_be_borrowed }
        } else if at.graph.is_memory(load.subscript) {
            Method::Strided { may_be_borrowed }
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
        // Where the keys pick whole rows, a gather copies those.
        let (depth, subscript) = (at.lanes?, &graph.subscripts[load.subscript]);
        let last_axis = at.plan.rank(at.path[depth]) - 1;
        let picks_rows = subscript.loop_indices().any(|it| (it.depth, it.axis) == (depth, last_axis));
        let is_in_scope = !self.carried.contains(&index) && !self.carried.contains(&load.guard?);
        let is_lookup = checked == index && is_slice && is_in_scope && !picks_rows && !at.varies(extent);
        is_lookup.then_some(Method::Lookup { keys, extent })
    }

    /// `body` without the indices and guards that only lookups, rolls and masks would need.
    pub(super) fn without_spare_indices<'a>(&self, at: &Nesting, body: &'a [Stmt]) -> Vec<&'a Stmt> {
        let (mut kept, mut needed, mut spare) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for stmt in body.iter().rev().filter(|stmt| !only_lends(at, stmt)) {
            let varying = stmt.as_let().filter(|&id| at.varies(id));
            if varying.is_some_and(|id| spare.contains(&id) && !needed.contains(&id)) {
                // A roll's scalars are needed all the same.
                let (own, scalars): (Vec<_>, Vec<_>) =
                    stmt.operands(at.graph).into_iter().partition(|&it| at.varies(it));
                spare.extend(own);
                needed.extend(scalars);
                continue;
            }
            let lookup = varying.and_then(|id| self.lookup(at, id));
            if let Some(Method::Lookup { keys, .. }) = lookup {
                needed.insert(keys);
            }
            let mask = varying.and_then(|id| tests(at, id, &self.carried));
            let scalars =
                mask.iter().flatten().flat_map(|test| at.graph.operands(test.positions).iter().chain([&test.bound]));
            needed.extend(scalars);
            let is_direct =
                lookup.is_some() || mask.is_some() || varying.is_some_and(|id| rolls(at, id, &self.carried).is_some());
            if is_direct { &mut spare } else { &mut needed }.extend(at.graph.uses(stmt));
            kept.push(stmt);
        }
        kept.reverse();
        kept
    }
}

/// The computed indices of a load that differ from lane to lane, if there are some and all are those of rolls.
fn rolls(at: &Nesting, id: ExprId, carried: &[ExprId]) -> Option<Vec<Roll>> {
    let (graph, load) = (at.graph, at.graph[id].op.as_load()?);
    let roll = |(slot, index): (usize, ExprId)| {
        let &[sum, extent] = graph[index].op.as_map(Elementwise::Apply(Prim::Wrap))? else { return None };
        let (positions, ahead) = match graph[sum].op.as_map(Elementwise::Apply(Prim::Add)) {
            Some(&[a, b]) => {
                if at.varies(a) {
                    (a, b)
                } else {
                    (b, a)
                }
            }
            _ => (sum, Graph::ZERO),
        };
        let is_position = graph[positions].op.as_load().is_some_and(|it| !graph.is_memory(it.subscript));
        let mut scalars = graph.operands(positions).iter().chain([&ahead, &extent]);
        // Positions that an outer sweep has loaded are another access.
        let is_own = graph.depth(positions) == at.path.len() && !carried.contains(&index) && !carried.contains(&sum);
        (is_position && is_own && !scalars.any(|&it| at.varies(it))).then_some(Roll { slot, positions, ahead, extent })
    };
    let rolls: Vec<_> =
        at.computed_indices(id).into_iter().filter(|&(_, index)| at.varies(index)).map(roll).collect::<Option<_>>()?;
    let is_guarded = load.guard.is_some_and(|guard| at.varies(guard));
    (!rolls.is_empty() && !is_guarded && graph.is_memory(load.subscript)).then_some(rolls)
}
