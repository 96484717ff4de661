//! The GPU's choices for each kind of sweep.

use super::{Item, Outliner};
use crate::backend::cuda::enter;
use crate::backend::lanes::Nesting;
use crate::contract::DomainKind;
use crate::loop_ir::{CollectiveKind, ExprId, Plan, Stmt, Sweep, Turns, walk};

impl Outliner {
    pub(super) fn sweep<'a>(&mut self, at: &Nesting<'a>, sweep: &'a Sweep) -> Item<'a> {
        let inside = enter(at, sweep.domain);
        let values = || sweep.body.iter().find_map(Stmt::as_sweep).expect("a collective has values");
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
            DomainKind::Segments => {
                let are_fixed = !loop_writes_offsets(at.plan, values().folds[0]);
                Item::Segments { sweep, values: values(), are_fixed, body: self.body(&inside, &sweep.body) }
            }
            DomainKind::Prefix => {
                let terms = self.body(&enter(&inside, values().domain), &values().body);
                Item::Scan { sweep, values: values(), terms, body: self.body(&inside, &sweep.body) }
            }
            DomainKind::Values => match at.graph.collective(sweep.folds[0]).kind {
                CollectiveKind::Prefix => Item::Sums(sweep.folds[0]),
                CollectiveKind::Segment { .. } => Item::Stretch { sweep, body: self.body(&inside, &sweep.body) },
            },
            DomainKind::Serial => Item::Serial { sweep, body: self.body(&inside, &sweep.body) },
        }
    }
}

/// Whether a store in any loop may change the offsets of a `segment_sum`.
fn loop_writes_offsets(plan: &Plan, sum: ExprId) -> bool {
    let loops =
        walk(&plan.body).filter_map(|(stmt, _)| if let Stmt::Loop { body, .. } = stmt { Some(body) } else { None });
    loops
        .flat_map(|body| plan.graph.touches(body))
        .any(|it| it.writes && plan.graph.may_overlap(it.id, sum, Turns::Different))
}
