//! Gives each domain, access and host value its place among the kernel's arguments. `contract.rs` says what the words
//! of each are. The runtime fills them in, and both back ends read them.
//!
//! ```text
//! sweep d0 { y[i] = k * x[i] }
//! ```
//! has, after the words that every kernel has, those of `d0`, of `x[i]` and of `y[i]`, and last `k`.

use crate::contract::{AccessWords, DomainWords, common};
use crate::loop_ir::{Layout, Plan, walk};
use index_vec::IndexVec;
use std::collections::BTreeSet;

pub fn lay_out_arguments(plan: &Plan) -> Layout {
    let (mut domains, mut accesses, mut next) = (IndexVec::new(), IndexVec::new(), common::END);
    for domain in plan.domains.indices() {
        let words = DomainWords { first: next, axes: plan.rank(domain) };
        next = words.end();
        domains.push(words);
    }
    for access in &plan.accesses {
        let words = AccessWords::new(next, access.computed_slots().end, access.on_chip);
        next = words.end();
        accesses.push(words);
    }
    let graph = &plan.graph;
    let used = walk(&plan.body).flat_map(|(stmt, _)| stmt.operands(graph));
    let used = used.chain(plan.live_sites().into_iter().filter_map(|(_, site)| site.extent));
    let scalars: BTreeSet<_> = used.filter(|&id| graph.on_host(id) && graph.as_literal(id).is_none()).collect();
    let table = scalars.iter().position(|&id| plan.interface.table == Some(id)).map(|position| next + position);
    Layout { domains, accesses, table, words: next + scalars.len(), scalars: scalars.into_iter().collect() }
}
