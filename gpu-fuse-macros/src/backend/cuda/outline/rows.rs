//! The GPU's choices for the passes over a row. The header's `rows.cuh` says how a row is shared out.

use super::{Held, Item, Outliner, Reuse, RowPass, is_per_lane};
use crate::backend::lanes::Nesting;
use crate::contract::OnChip;
use crate::loop_ir::{AccessId, DomainId, ExprId, Graph, Stmt, Sweep, walk};
use std::collections::{BTreeMap, BTreeSet};

/// What the passes over the current row have done so far.
#[derive(Clone, Default)]
pub(super) struct Row {
    /// For each domain, how many passes a long row has made.
    passes: BTreeMap<DomainId, usize>,
    /// The accesses whose copies have been fetched.
    held: BTreeSet<AccessId>,
    /// The reused values that have been computed.
    computed: BTreeSet<ExprId>,
    /// The copies of the open pass.
    fetched: BTreeMap<ExprId, Held>,
}

impl Row {
    pub(super) fn reuse(&mut self, id: ExprId) -> Reuse {
        if self.computed.insert(id) { Reuse::First } else { Reuse::Again }
    }

    /// The copy that a batch is loaded from, if there is one.
    pub(super) fn source(&self, at: &Nesting, load: ExprId) -> Option<Held> {
        let (id, access) = at.access(load);
        access.on_chip.map(|_| Held::Access(id)).or(self.fetched.get(&load).copied())
    }
}

/// The values of a row that lead only to its own stores and totals.
fn for_leader(graph: &Graph, rows: &Sweep) -> BTreeSet<ExprId> {
    let is_of_leader = |(stmt, within): &(&Stmt, Option<DomainId>)| {
        within.is_none() && matches!(stmt, Stmt::Let(_) | Stmt::Store { .. } | Stmt::Feed { .. })
    };
    let (own, others): (Vec<_>, Vec<_>) = walk(&rows.body).partition(is_of_leader);
    let shared = BTreeSet::from_iter(graph.reachable(others.iter().flat_map(|(it, _)| it.operands(graph)), |_| true));
    own.iter().filter_map(|(stmt, _)| stmt.as_let()).filter(|id| !shared.contains(id)).collect()
}

impl Outliner {
    pub(super) fn rows<'a>(&mut self, inside: &Nesting<'a>, sweep: &'a Sweep) -> Item<'a> {
        let plan = inside.plan;
        let tables = plan.accesses.iter_enumerated().filter(|(_, access)| access.on_chip == Some(OnChip::Table));
        let tables = tables.filter_map(|(id, access)| Some((id, access.domain?)));
        let tables = tables.filter(|&(_, domain)| plan.domains[domain].parent == Some(sweep.domain)).collect();
        let body = self.body(inside, &sweep.body);
        self.row = Row::default();
        Item::Rows { sweep, for_leader: for_leader(inside.graph, sweep), tables, body }
    }

    pub(super) fn row_pass<'a>(&mut self, inside: &Nesting<'a>, sweep: &'a Sweep) -> RowPass<'a> {
        let shifted_sums = &inside.plan.domains[sweep.domain].shifted_sums;
        let taken_with = sweep.folds.first().and_then(|sum| shifted_sums.get(sum)).copied();
        let is_first = !self.row.passes.contains_key(&sweep.domain);
        let passes = self.row.passes.entry(sweep.domain).or_default();
        // A long row's passes alternate, so that each begins with what the last one left in the cache.
        let is_backwards = taken_with.is_none() && *passes % 2 == 1;
        *passes += usize::from(taken_with.is_none());
        let fetches = self.fetches(inside, sweep);
        RowPass { sweep, is_first, is_backwards, fetches, taken_with, body: self.body(inside, &sweep.body) }
    }

    /// A pass starts all its loads of whole batches at once, but for those that an earlier pass holds.
    fn fetches(&mut self, inside: &Nesting, sweep: &Sweep) -> Vec<(ExprId, Held)> {
        let batched = sweep.body.iter().filter(|stmt| !is_per_lane(inside, stmt)).filter_map(|stmt| stmt.as_let());
        let loads = batched.filter(|&id| inside.graph[id].op.as_load().is_some());
        let fetch = |load| match inside.access(load) {
            (id, access) if access.on_chip == Some(OnChip::Copy) => {
                self.row.held.insert(id).then_some((load, Held::Access(id)))
            }
            (_, access) if access.on_chip.is_some() => None,
            _ => {
                self.fetches += 1;
                Some((load, Held::Fetched(self.fetches)))
            }
        };
        let fetches: Vec<_> = loads.filter_map(fetch).collect();
        self.row.fetched = fetches.iter().copied().collect();
        fetches
    }
}
