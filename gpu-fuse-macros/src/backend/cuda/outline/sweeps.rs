//! The GPU's choices for each kind of sweep.

use super::{Item, Outliner};
use crate::backend::collective::Call;
use crate::backend::cuda::enter;
use crate::backend::lanes::Nesting;
use crate::contract::DomainKind;
use crate::loop_ir::{ExprId, Plan, Stmt, Sweep, Turns, walk};

impl Outliner {
    pub(super) fn sweep<'a>(&mut self, at: &Nesting<'a>, sweep: &'a Sweep) -> Item<'a> {
        let inside = enter(at, sweep.domain);
        match at.plan.kind(sweep.domain) {
            DomainKind::Flat => {
                let accesses = sweep.body.iter().filter_map(|stmt| stmt.touch(at.graph)).map(|it| inside.access(it.id));
                let filled = accesses.filter(|(_, access)| access.on_chip.is_some()).map(|(id, _)| id).collect();
                // Alternate sweeps go backwards, to begin with what the last one left in the cache.
                Item::Flat {
                    sweep,
                    is_backwards: self.combines % 2 == 1,
                    filled,
                    body: self.body(&inside, &sweep.body),
                }
            }
            DomainKind::Rows => self.rows(&inside, sweep),
            DomainKind::Inner => Item::RowPass(self.row_pass(&inside, sweep)),
            DomainKind::Results(_) => {
                let call = Call::of(at, sweep);
                let values = self.body(&enter(&inside, call.values.domain), &call.values.body);
                let results = if call.target.is_some() { Vec::new() } else { self.body(&inside, &sweep.body) };
                let are_fixed = !call.collective.lent.iter().any(|&array| is_written_in_loop(at.plan, array));
                Item::Collective { call, are_fixed, values, results }
            }
            DomainKind::Values => Item::Results(sweep.folds[0]),
            DomainKind::Serial => Item::Serial { sweep, body: self.body(&inside, &sweep.body) },
        }
    }
}

/// Whether a store in any loop may change a lent array.
fn is_written_in_loop(plan: &Plan, array: ExprId) -> bool {
    let loops =
        walk(&plan.body).filter_map(|(stmt, _)| if let Stmt::Loop { body, .. } = stmt { Some(body) } else { None });
    loops
        .flat_map(|body| plan.graph.touches(body))
        .any(|it| it.writes && plan.graph.may_overlap(it.id, array, Turns::Different))
}
