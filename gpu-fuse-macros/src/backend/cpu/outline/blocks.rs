//! The choices for a body that works on a block of lanes: which statements share a loop, and which values are computed
//! right where they are stored.

use super::{Item, Outliner, Reuse, Target, Targets};
use crate::backend::lanes::{Group, Nesting, group};
use crate::contract::DomainKind;
use crate::loop_ir::{ExprId, Stmt};

impl Outliner {
    pub(super) fn on_block<'a>(&mut self, at: &Nesting<'a>, body: &'a [Stmt]) -> Vec<Item<'a>> {
        let groups = group(at.graph, self.without_spare_indices(at, body), |stmt| is_per_lane(at, stmt));
        let last =
            groups.iter().rposition(|group| !matches!(group, Group::Whole(Stmt::Store { .. } | Stmt::Feed { .. })));
        let (last_targets, early_targets) = (last_targets(at, &groups, last), self.early_targets(at, body));

        let mut items = Vec::new();
        for (position, group) in groups.into_iter().enumerate() {
            let targets = if Some(position) == last { &last_targets } else { &early_targets };
            match group {
                Group::Loop(each) => items.push(Item::Each { each, targets: targets.clone() }),
                Group::Whole(&Stmt::Let(id)) if at.varies(id) && at.graph[id].op.as_load().is_some() => {
                    items.extend(self.prefetch(id));
                    // The loop that updates a place reads it too.
                    if !last_targets.values().any(|&target| target == Target::Updated(id)) {
                        items.push(Item::Load { id, method: self.method(at, id) });
                    }
                }
                Group::Whole(&Stmt::Let(id)) if last_targets.values().any(|&it| it == Target::Updated(id)) => {}
                Group::Whole(&Stmt::Let(id)) if at.varies(id) => {
                    let reuse = self.reused.get_mut(&id).map(|next| std::mem::replace(next, Reuse::Again));
                    items.push(Item::Costly { id, target: targets.get(&id).copied(), reuse });
                }
                Group::Whole(Stmt::Sweep(sweep)) if at.plan.kind(sweep.domain) == DomainKind::Values => {
                    items.push(self.values(at, sweep, early_targets.get(&sweep.folds[0]).copied()));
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

/// The targets for the `last` group that computes anything. No load follows it, so it can write any place.
fn last_targets(at: &Nesting, groups: &[Group], last: Option<usize>) -> Targets {
    let graph = at.graph;
    let is_output =
        |id: ExprId| last.is_some_and(|last| matches!(&groups[last], Group::Loop(it) if it.outputs.contains(&id)));
    let target = |group: &Group| {
        let &Group::Whole(&Stmt::Store { place, value }) = group else { return None };
        let loads = groups.iter().filter_map(|group| if let Group::Whole(stmt) = group { stmt.as_let() } else { None });
        let mut olds = loads.filter(|&id| graph[id].op.as_load().is_some() && graph.is_same_place(id, place));
        let is_updated = |old: &ExprId| {
            is_output(value)
                && (0..groups.len()).filter(|&position| groups[position].uses(graph).contains(old)).eq(last)
        };
        let target = olds.next().filter(is_updated).map_or(Target::Written(place), Target::Updated);
        // The place is worked out before the group, so its index and its guard must be known by then.
        let is_later = |id: &ExprId| {
            groups
                .iter()
                .skip(last.unwrap_or(0))
                .any(|it| matches!(it, Group::Whole(stmt) if stmt.defined().contains(id)))
        };
        (!graph.operands(place).iter().any(is_later)).then_some((value, target))
    };
    groups.iter().skip(last.unwrap_or(0)).filter_map(target).collect()
}
