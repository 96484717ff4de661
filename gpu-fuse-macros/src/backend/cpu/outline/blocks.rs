//! The choices for a body that works on a block of lanes: which statements share a loop, and which values are computed
//! right where they are stored.

use super::masks::tests;
use super::{Item, Outliner, Reuse, Target, Targets};
use crate::backend::lanes::{Group, Nesting, group};
use crate::contract::DomainKind;
use crate::loop_ir::{ExprId, Stmt};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

impl Outliner {
    pub(super) fn on_block<'a>(&mut self, at: &Nesting<'a>, body: &'a [Stmt]) -> Vec<Item<'a>> {
        let is_mask = |stmt: &Stmt| stmt.as_let().is_some_and(|id| tests(at, id, &self.carried).is_some());
        let is_in_loop = |stmt: &Stmt| is_per_lane(at, stmt) && !is_mask(stmt);
        let groups = group(at.graph, self.without_spare_indices(at, body), is_in_loop);
        let (finals, early_targets) = (final_targets(at, &groups), self.early_targets(at, body));
        let is_updated = |id: ExprId| finals.values().flat_map(Targets::values).any(|&it| it == Target::Updated(id));

        let mut items = Vec::new();
        for (position, group) in groups.into_iter().enumerate() {
            let targets = finals.get(&position).unwrap_or(&early_targets);
            match group {
                Group::Loop(each) => {
                    let operands: BTreeSet<_> = each.stmts.iter().flat_map(|stmt| stmt.operands(at.graph)).collect();
                    let is_used = |item: &Item| if let Item::Mask { id, .. } = item { operands.get(id) } else { None };
                    let masks = items.iter().filter_map(is_used).copied().collect();
                    items.push(Item::Each { each, masks, targets: targets.clone() });
                }
                Group::Whole(&Stmt::Let(id)) if at.varies(id) && at.graph[id].op.as_load().is_some() => {
                    items.extend(self.prefetch(id));
                    // The loop that updates a place reads it too.
                    if !is_updated(id) {
                        items.push(Item::Load { id, method: self.method(at, id, body) });
                    }
                }
                Group::Whole(&Stmt::Let(id)) if is_updated(id) => {}
                Group::Whole(&Stmt::Let(id)) if at.varies(id) => {
                    items.push(tests(at, id, &self.carried).map_or_else(
                        || {
                            let reuse = self.reused.get_mut(&id).map(|next| std::mem::replace(next, Reuse::Again));
                            Item::Costly { id, target: targets.get(&id).copied(), reuse }
                        },
                        |tests| Item::Mask { id, tests },
                    ));
                }
                Group::Whole(Stmt::Sweep(sweep)) if at.plan.kind(sweep.domain) == DomainKind::Values => {
                    items.push(Item::Results {
                        id: sweep.folds[0],
                        target: early_targets.get(&sweep.folds[0]).copied(),
                    });
                }
                Group::Whole(stmt) => items.push(self.stmt(at, stmt)),
            }
        }
        items
    }

    /// The places that nothing else in the nest touches, which can therefore be written at any time.
    fn early_targets(&self, at: &Nesting, body: &[Stmt]) -> Targets {
        let target = |stmt: &Stmt| {
            let &Stmt::Store { place, value } = stmt else { return None };
            let is_untouched = self.overlapping(at.graph, place).count() == 1;
            (is_untouched && at.graph.operands(place).is_empty()).then_some((value, Target::Written(place)))
        };
        body.iter().filter_map(target).collect()
    }
}

fn is_per_lane(at: &Nesting, stmt: &Stmt) -> bool {
    let is_cheap = |id: ExprId| {
        let op = &at.graph[id].op;
        op.as_load().is_none() && !op.as_prim().is_some_and(|prim| prim.is_costly())
    };
    stmt.as_let().is_some_and(|id| at.varies(id) && is_cheap(id)) || at.touches_lane_variable(stmt)
}

/// The targets of each group after which only stores and feeds come, up to a barrier or the end. No load comes between
/// it and those stores, so it can write their places.
fn final_targets(at: &Nesting, groups: &[Group]) -> BTreeMap<usize, Targets> {
    let (mut start, mut all) = (0, BTreeMap::new());
    for stretch in groups.split(|group| matches!(group, Group::Whole(Stmt::TeamBarrier))) {
        let is_sink = |group: &Group| matches!(group, Group::Whole(Stmt::Store { .. } | Stmt::Feed { .. }));
        if let Some(last) = stretch.iter().rposition(|group| !is_sink(group)) {
            all.insert(start + last, targets(at, groups, start..start + stretch.len(), start + last));
        }
        start += stretch.len() + 1;
    }
    all
}

/// The targets of the `last` group of a `stretch` that computes anything.
fn targets(at: &Nesting, groups: &[Group], stretch: Range<usize>, last: usize) -> Targets {
    let graph = at.graph;
    let users = |id: ExprId| (0..groups.len()).filter(move |&position| groups[position].uses(graph).contains(&id));
    let is_output = |id: ExprId| matches!(&groups[last], Group::Loop(it) if it.outputs.contains(&id));
    let whole = |range: Range<usize>| {
        groups[range].iter().filter_map(|it| if let Group::Whole(stmt) = it { Some(*stmt) } else { None })
    };
    let target = |stmt: &Stmt| {
        let &Stmt::Store { place, value } = stmt else { return None };
        let loads = whole(stretch.clone()).filter_map(Stmt::as_let);
        let mut olds = loads.filter(|&id| graph[id].op.as_load().is_some() && graph.is_same_place(id, place));
        let is_updated = |&old: &ExprId| is_output(value) && users(old).eq([last]);
        let target = olds.next().filter(is_updated).map_or(Target::Written(place), Target::Updated);
        // The place is worked out before the group, so its index and its guard must be known by then.
        let is_later = |id: &ExprId| whole(last..stretch.end).any(|stmt| stmt.defined().contains(id));
        // After the barrier, another store may overwrite the place.
        let is_kept = users(value).any(|position| position >= stretch.end);
        (!graph.operands(place).iter().any(is_later) && !is_kept).then_some((value, target))
    };
    whole(last..stretch.end).filter_map(target).collect()
}
