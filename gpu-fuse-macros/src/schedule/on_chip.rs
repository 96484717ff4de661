//! Chooses the accesses whose elements a GPU keeps in registers and shared memory, so as not to load them again. How
//! many of the elements fit, only a call can tell.
//!
//! ```text
//! sweep { z[i] = a[i] }   loop { sweep { feed m with z[i] }   combine m   sweep { z[i] += a[i] - m } }
//! ```
//! keeps a copy of `a`. If nothing else touched `z`, it would keep that only on chip, and never store it.

use crate::contract::{DomainKind, OnChip};
use crate::loop_ir::{AccessId, Plan};
use index_vec::{IndexVec, index_vec};
use std::cmp::Reverse;

/// The most that the threads of one domain keep. More would crowd out the registers that a sweep computes in.
const MOST_KEPT: usize = 6;

pub fn keep_on_chip(plan: &mut Plan) {
    // What is written gains the most, as that may save a store as well as a load.
    let mut order: Vec<_> = plan.accesses.indices().collect();
    order.sort_by_key(|&id| Reverse((plan.accesses[id].writes, plan.accesses[id].sweeps)));
    let mut kept: IndexVec<_, usize> = index_vec![0; plan.domains.len()];
    let is_long = plan.is_long();
    for id in order {
        let Some(domain) = plan.accesses[id].domain.filter(|&it| !is_long || plan.kind(it) != DomainKind::Flat) else {
            continue;
        };
        let on_chip =
            choose(plan, id, plan.kind(domain)).filter(|&how| how == OnChip::Table || kept[domain] < MOST_KEPT);
        kept[domain] += usize::from(on_chip.is_some_and(|how| how != OnChip::Table));
        plan.accesses[id].on_chip = on_chip;
    }
}

fn choose(plan: &Plan, id: AccessId, kind: DomainKind) -> Option<OnChip> {
    let (graph, access) = (&plan.graph, &plan.accesses[id]);
    if !(access.is_plain && access.reads && graph.is_memory(access.subscript)) || plan.moves(access.domain?) {
        return None;
    }
    let subscript = &graph.subscripts[access.subscript];
    let same_buffer =
        plan.accesses.iter_enumerated().filter(|(_, it)| graph.subscripts[it.subscript].buffer == subscript.buffer);
    let others: Vec<_> = same_buffer.filter(|&(other, _)| other != id).map(|(_, other)| other).collect();
    let is_reused = access.sweeps > 1;
    match kind {
        DomainKind::Flat if others.is_empty() && graph.buffer_of(access.subscript).memory.is_scratch() => {
            is_reused.then_some(OnChip::Only)
        }
        // A copy would go stale if another access wrote the buffer.
        DomainKind::Flat => (is_reused && others.iter().all(|other| !other.writes)).then_some(OnChip::Copy),
        DomainKind::Inner if !subscript.follows(0) => Some(OnChip::Table),
        // Without a loop within the rows, only a row's last pass stores, so no copy of it can go stale.
        DomainKind::Inner
            if plan.has_loop(plan.domains[access.domain?].parent?)
                && (access.writes || others.iter().any(|it| it.writes)) =>
        {
            None
        }
        DomainKind::Inner => is_reused.then_some(OnChip::Copy),
        DomainKind::Rows | DomainKind::Results(_) | DomainKind::Values | DomainKind::Serial => None,
    }
}
